#include <sys/sysmacros.h>

#include "gpu/card_lock.h"
#include "gpu/inventory.h"
#include "gpu/kernel.h"
#include "model/gpu_selector.h"
#include "support.h"
#include "sys/host.h"
#include "sys/waiting.h"

namespace berth::gpu {
namespace {

Strings healths(const std::vector<Gpu>& cards) {
  Strings names;
  for (const Gpu& one : cards) names.emplace_back(to_string(one.health));
  return names;
}

TEST(GpuType, MatchesWholeWordsOfTheModel) {
  for (const char* type : {"a100", "A100_80GB", "a100-sxm4", "nvidia"})
    EXPECT_TRUE(is_of_type("NVIDIA A100-SXM4-80GB", type)) << type;
  for (const char* type : {"a10", "100", "a100_40gb", "-"})
    EXPECT_FALSE(is_of_type("NVIDIA A100-SXM4-80GB", type)) << type;
  EXPECT_TRUE(is_of_type("NVIDIA GeForce RTX 2080 Ti", "rtx2080ti"));
}

TEST(GpuMemory, ASuperchipsNameDoesNotGiveItsGpusSize) {
  for (const char* model : {"NVIDIA GH200 480GB", "NVIDIA GH200 120GB", "NVIDIA GH200 144G HBM3e", "NVIDIA GB200",
                            "NVIDIA GB300", "NVIDIA GB10", "nvidia_gh200_480gb"})
    EXPECT_EQ(memory_in_name(model), std::nullopt) << model;
  EXPECT_EQ(memory_in_name("NVIDIA GH200 480GB MIG 1g.12gb"), 12 * kGiB);
  EXPECT_EQ(memory_in_name("gh200_96gb"), 96 * kGiB);
  EXPECT_EQ(memory_in_name("NVIDIA H100 80GB HBM3"), 80 * kGiB);
}

TEST(GpuMemory, AMeasuredSizeWinsOverANameThatIsFarFromIt) {
  struct Row {
    const char* model;
    Bytes measured_mebibytes;
    Bytes nominal_gibibytes;
  };
  const std::vector<Row> rows = {
      {"NVIDIA GH200 480GB", 97871, 96},      {"NVIDIA GH200 120GB", 97871, 96},
      {"NVIDIA H100 80GB HBM3", 81559, 80},   {"NVIDIA A100-SXM4-40GB", 39538, 40},
      {"NVIDIA B200 MIG 1g.23gb", 20992, 23}, {"Unheard-of 512GB", 65536, 64},
      {"Unheard-of 8GB", 16384, 16},
  };
  for (const Row& row : rows)
    EXPECT_EQ(nominal_memory(card(0, row.model, row.measured_mebibytes * kMiB)), row.nominal_gibibytes * kGiB)
        << row.model;
}

TEST(GpuSelector, KnowsEveryNumberingOfOneCard) {
  for (const char* text :
       {"1", "box:1", "/dev/nvidia6", "0000:02:00.0", "00000000:02:00.0", "02:00.0", "GPU-0000AB01", "0000ab01"}) {
    EXPECT_TRUE(must(parse_gpu_selector(text)).matches(card(1))) << text;
    EXPECT_FALSE(must(parse_gpu_selector(text)).matches(card(6))) << text;
  }
  for (const char* text : {"", "first", "/dev/nvidiactl", ":1"}) EXPECT_FALSE(parse_gpu_selector(text)) << text;
}

TEST(Kernel, ReadsEveryShapeOfCard) {
  const Scratch root;
  const auto driver = [&](int bus, std::string_view lines) {
    root.write(fmt::format("/proc/driver/nvidia/gpus/0000:0{}:00.0/information", bus), lines);
  };
  const auto device = [&](int bus, std::string_view vendor, std::string_view kind) {
    root.write(fmt::format("/sys/bus/pci/devices/0000:0{}:00.0/vendor", bus), vendor);
    root.write(fmt::format("/sys/bus/pci/devices/0000:0{}:00.0/class", bus), kind);
  };
  for (const char* node : {"/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia2", "/dev/nvidia3"}) root.write(node, "");
  driver(1,
         "Model: \t\t Tesla V100-SXM2-32GB\nGPU UUID: \t GPU-1\nBus Location: \t 0000:01:00.0\nDevice Minor: \t "
         "3\nBlacklisted:\t No\n");
  driver(2, "Model: \t\t Unknown\nGPU UUID: \t GPU-???????\?-???\?-???\?-???\?-????????????\nDevice Minor: \t 2\n");
  driver(3, "Model: \t\t Tesla T4\nDevice Minor: \t 1\n");
  driver(4, "GPU UUID: \t GPU-4\nDevice Minor: \t 0\nGPU Excluded:\t Yes\n");
  driver(5, "GPU UUID: \t GPU-5\nDevice Minor: \t 4\n");
  driver(6, "GPU UUID: \t GPU-6\n");
  device(1, "0x10de\n", "0x030200\n");
  device(7, "0x10de\n", "0x030000\n");
  device(8, "0x10de\n", "0x068000\n");
  device(9, "0x1a03\n", "0x030000\n");

  const std::vector<Gpu> cards = kernel_cards(root.path());
  EXPECT_THAT(healths(cards),
              ElementsAre("ok", "unidentified", "unidentified", "excluded", "no-device", "no-device", "no-driver"));
  EXPECT_EQ(
      cards.at(0),
      (Gpu{.uuid = "GPU-1", .minor = 3, .pci = "0000:01:00.0", .model = "Tesla V100-SXM2-32GB", .memory = 32 * kGiB}));
  EXPECT_EQ(cards.at(1).uuid + cards.at(1).model, "");
  EXPECT_EQ(cards.at(2).memory, std::nullopt);
}

TEST(Kernel, DeviceNumbersComeFromTheNodeOrElseFromTheKernelsLists) {
  const Scratch root;
  root.write("/proc/devices", "Character devices:\n  1 mem\n195 nvidia-frontend\n511 nvidia-uvm\n");
  root.write("/sys/bus/pci/devices/0000:01:00.0/drm/renderD130/dev", "226:130\n");
  EXPECT_THAT(devices_of(card(0), root.path()), ElementsAre(makedev(195, 7), makedev(226, 130)));
  root.write("/dev/placeholder", "");
  ASSERT_EQ(::symlink("/dev/zero", (root.path() + "/dev/nvidia7").c_str()), 0);
  EXPECT_THAT(devices_of(card(0), root.path()), ElementsAre(makedev(1, 5), makedev(226, 130)));
}

TEST(Inventory, NvmlSuppliesWhatTheKernelLacks) {
  const Gpu asleep{.minor = 7, .pci = card(0).pci, .health = GpuHealth::kUnidentified};
  const Inventory inventory = combine({asleep}, {.count = 1, .cards = {card(0)}}, "box");
  EXPECT_THAT(inventory.cards, ElementsAre(card(0)));
}

TEST(Inventory, BlamesOnlyTheCardThatNvmlCouldNotReach) {
  const std::vector<Gpu> kernel = {card(0), card(1), card(2)};
  const Gpu lost{.health = GpuHealth::kLost};
  const Gpu hung{.health = GpuHealth::kUnresponsive};
  EXPECT_THAT(healths(combine(kernel, {.count = 3, .cards = {card(0), lost, card(2)}}, "box").cards),
              ElementsAre("ok", "lost", "ok"));
  EXPECT_THAT(healths(combine(kernel, {.count = 2, .cards = {card(0), card(2)}}, "box").cards),
              ElementsAre("ok", "lost", "ok"));
  EXPECT_THAT(healths(combine(kernel, {.count = 3, .cards = {card(0), hung}}, "box").cards),
              ElementsAre("ok", "unresponsive", "ok"));
  EXPECT_THAT(healths(combine(kernel, {.count = 2, .cards = {hung}}, "box").cards), ElementsAre("ok", "ok", "ok"));
  EXPECT_EQ(combine(kernel, {.problem = "mismatch"}, "box").cards, kernel);
}

TEST(Inventory, CudaGetsOrdinalsWhenConfinedAndUuidsWhenIndicesAreInDoubt) {
  std::vector<Gpu> all = {card(0), card(1), card(2), card(3)};
  EXPECT_THAT(cuda_names({all[1], all[3]}, all, true), ElementsAre("0", "1"));
  EXPECT_THAT(cuda_names({all[1], all[3]}, all, false), ElementsAre("1", "3"));
  all[0].health = GpuHealth::kLost;
  EXPECT_THAT(cuda_names({all[1]}, all, false), ElementsAre(all[1].uuid));
}

TEST(CardLock, HasOneHolderAndWakesWhoeverWaits) {
  const Gpu simulated{.uuid = std::to_string(sys::random_number()), .simulated = true};
  const std::string address = lock_address(simulated, "/one");
  sys::Fd lock = must(take_lock(address));
  EXPECT_FALSE(take_lock(address));
  EXPECT_TRUE(take_lock(lock_address(simulated, "/two")));
  EXPECT_FALSE(is_awaited(lock));

  const LockHolder holder = find_holder(address).value_or(LockHolder{.uid = ::geteuid() + 1});
  EXPECT_EQ(holder.uid, ::geteuid());
  EXPECT_TRUE(is_awaited(lock));
  EXPECT_FALSE(sys::is_readable(holder.released.get()));
  lock.close();
  EXPECT_TRUE(sys::is_readable(holder.released.get()));
  EXPECT_TRUE(take_lock(address));
}

}  // namespace
}  // namespace berth::gpu
