#include "doctor/doctor.h"

#include <unistd.h>

#include "gpu/kernel.h"
#include "gpu/visibility.h"
#include "support.h"
#include "sys/environment.h"

namespace berth {
namespace {

std::string said(const check::Findings& out) {
  std::string text;
  for (const Finding& each : out.finish())
    text += fmt::format("{}[{}]: {}\n", to_string(each.severity), each.rule, each.message);
  return text;
}

std::string examine_folder(const Scratch& root) {
  check::Findings out;
  doctor::examine_driver({.root = root.path(), .cards = gpu::kernel_cards(root.path())}, out);
  return said(out);
}

TEST(Doctor, FollowsNouveauFromTheCardToTheInitrd) {
  const Scratch root;
  const std::string device = "/sys/bus/pci/devices/0000:03:00.0";
  root.write(device + "/vendor", "0x10de\n");
  root.write(device + "/class", "0x030200\n");
  EXPECT_EQ(examine_folder(root), "error[card-without-driver]: the card at 0000:03:00.0 has no driver\n");

  root.write("/sys/module/nouveau/initstate", "live\n");
  ASSERT_EQ(::symlink((root.path() + "/sys/module/nouveau").c_str(), (root.path() + device + "/driver").c_str()), 0);
  EXPECT_THAT(examine_folder(root), AllOf(HasSubstr("is held by nouveau"), HasSubstr("nouveau is loaded, and")));

  root.write("/etc/modprobe.d/off.conf", "# for CUDA\nblacklist  nouveau\n");
  EXPECT_THAT(examine_folder(root), HasSubstr("although it is blacklisted"));

  // The lister here prints the file, so the initrd is its own listing.
  root.write("/proc/sys/kernel/osrelease", "6.1\n");
  must(sys::replace_file(root.path() + "/lsinitramfs", "#!/bin/sh\ncat \"$1\"\n", 0700));
  const std::string path = sys::variable("PATH");
  ::setenv("PATH", (root.path() + ":" + path).c_str(), 1);
  std::filesystem::remove(root.path() + "/sys/module/nouveau/initstate");
  root.write("/boot/initrd.img-6.1", "usr/lib/modules/6.1/nouveau.ko\n");
  EXPECT_THAT(
      examine_folder(root),
      HasSubstr("warning[nouveau]: nouveau is blacklisted in /etc/modprobe.d/off.conf, but is still in the initrd"));
  root.write("/boot/initrd.img-6.1", "usr/lib/modules/6.1/nouveau.ko\netc/modprobe.d/off.conf\n");
  EXPECT_THAT(examine_folder(root), testing::Not(HasSubstr("[nouveau]")));
  ::setenv("PATH", path.c_str(), 1);
}

TEST(Doctor, SaysWhyNvmlDoesNotWork) {
  const Scratch root;
  const auto examine = [&](const std::string& problem) {
    check::Findings out;
    doctor::examine_driver({.root = root.path(), .cards = {card(0)}, .nvml = {.problem = problem}}, out);
    return said(out);
  };
  EXPECT_THAT(examine("Unknown Error"), HasSubstr("warning[driver-mismatch]: NVML does not work: Unknown Error"));
  EXPECT_THAT(examine(""), testing::Not(HasSubstr("driver-mismatch")));
}

TEST(Doctor, CountsDetectedCardsAgainstSlurmConf) {
  const auto examine = [](int declared) {
    check::Library library;
    must(
        library.add_text("/site/slurm.conf", fmt::format("GresTypes=gpu\nNodeName=localhost Gres=gpu:{}\n", declared)));
    must(library.add_text("/site/gres.conf", "AutoDetect=nvml\n"));
    const auto sites = must(library.sites(std::nullopt, false));
    check::Findings out;
    doctor::examine_gres_conf({.cards = {card(0), card(1)}}, sites.front(), out);
    return said(out);
  };
  EXPECT_EQ(examine(3), "error[gres-conf-against-cards]: slurm.conf declares 3 GPUs, and the driver has 2\n");
  EXPECT_THAT(examine(1), testing::StartsWith("warning[gres-conf-against-cards]"));
  EXPECT_EQ(examine(2), "");
}

TEST(Doctor, LeavesAmdCardsAlone) {
  check::Findings out;
  EXPECT_EQ(doctor::examine_job({}, {"SLURM_JOB_ID=7", "SLURM_JOB_GPUS=0", "HIP_VISIBLE_DEVICES=0"}, out),
            "Slurm job 7: it has AMD cards, which were not examined");
  EXPECT_EQ(said(out), "");
}

TEST(Doctor, ReadsTheDeviceListAsCudaDoes) {
  const std::vector<Gpu> cards = {card(0), card(1), card(2)};
  const auto ordinals = [&](std::string_view list) {
    std::string text;
    for (const Gpu& each : gpu::visible_cards(list, cards).cards) text += std::to_string(each.index.value_or(9));
    return text;
  };
  EXPECT_EQ(ordinals("2,1"), "21");
  EXPECT_EQ(ordinals("0,2,-1,1"), "02");
  EXPECT_EQ(ordinals("1gpu2, 2x,3,0"), "12");
  EXPECT_EQ(ordinals("GPU-0000ab02"), "2");
  for (const char* const none : {"", "0,0", "NoDevFiles", "GPU-0000ab"}) EXPECT_EQ(ordinals(none), "") << none;
}

TEST(Doctor, KnowsEachEnginesGrant) {
  const auto examine = [](const Strings& environment) {
    check::Findings out;
    doctor::examine_job({.cards = {card(0), card(1), card(2), card(3)}}, environment, out);
    return said(out);
  };
  EXPECT_THAT(examine({"SLURM_JOB_ID=7", "SLURM_JOB_GPUS=2,3", "CUDA_VISIBLE_DEVICES=2,3"}),
              testing::StartsWith("note[job-not-confined]"));
  EXPECT_THAT(examine({"SLURM_JOB_ID=7", "SLURM_JOB_GPUS=2,3", "CUDA_VISIBLE_DEVICES=0,1"}),
              HasSubstr("error[other-cards-visible]"));
  EXPECT_THAT(examine({"SLURM_JOB_ID=7", "SLURM_GPUS_ON_NODE=8"}), HasSubstr("8 granted, but only 4 can be opened"));
  EXPECT_THAT(examine({"JOB_ID=7", "SGE_HGR_gpu=1 3", "CUDA_VISIBLE_DEVICES=1 3"}),
              HasSubstr("2 granted, 1 visible, card 3 hidden"));
  EXPECT_THAT(examine({"JOB_ID=7", "SGE_HGR_gpu=gpu1 gpu3", "CUDA_VISIBLE_DEVICES=1"}),
              HasSubstr("2 granted, 1 visible: CUDA_VISIBLE_DEVICES is '1'"));
  EXPECT_THAT(examine({"JOB_ID=7", "SGE_HGR_gpu=1.000000"}), HasSubstr("it will use card 0 like every other job"));
  EXPECT_THAT(examine({"JOB_ID=7"}), HasSubstr("it will use card 0 like every other job"));
}

}  // namespace
}  // namespace berth
