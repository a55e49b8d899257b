#include "gpu/machine.h"

#include <sys/sysmacros.h>

#include "gpu/kernel.h"
#include "sched/fit.h"
#include "support.h"

namespace berth::gpu {
namespace {

void add_amd(const Scratch& root, int node, int bus, std::uint64_t id, int linked_to) {
  const std::string folder = fmt::format("/sys/devices/virtual/kfd/kfd/topology/nodes/{}", node);
  root.write(folder + "/gpu_id", std::to_string(node * 1000));
  root.write(folder + "/properties",
             fmt::format("location_id {}\ndomain 0\nunique_id {}\ndrm_render_minor {}\ngfx_target_version 90010\n",
                         bus << 8, id, 127 + node));
  root.write(folder + "/mem_banks/0/properties", "heap_type 1\nsize_in_bytes 68702699520\n");
  root.write(folder + "/io_links/0/properties", "type 2\nnode_to 0\n");
  if (linked_to > 0) root.write(folder + "/io_links/1/properties", fmt::format("type 11\nnode_to {}\n", linked_to));
  root.write(fmt::format("/dev/dri/renderD{}", 127 + node), "");
  root.write(fmt::format("/sys/bus/pci/devices/0000:{:02x}:00.0/product_name", bus), "AMD Instinct MI250X\n");
}

void add_nvidia(const Scratch& root, int number) {
  root.write(fmt::format("/proc/driver/nvidia/gpus/0000:0{}:00.0/information", number),
             fmt::format("Model: NVIDIA A100-SXM4-40GB\nGPU UUID: GPU-{0}\nDevice Minor: {0}\n", number));
  root.write(fmt::format("/dev/nvidia{}", number), "");
  root.write("/proc/devices", "195 nvidia\n226 drm\n510 nvidia-caps\n");
}

TEST(Machine, AmdCardsComeFromKfd) {
  const Scratch root;
  root.write("/sys/devices/virtual/kfd/kfd/topology/nodes/0/gpu_id", "0\n");
  add_amd(root, 2, 0xc1, 0xdeadbeef00000001, 10);
  add_amd(root, 3, 0xc6, 0, 0);
  add_amd(root, 10, 0xd1, 17, 2);
  root.write("/sys/devices/virtual/kfd/kfd/proc/77/vram_2000", "4096\n");
  root.write("/sys/devices/virtual/kfd/kfd/proc/77/vram_10000", "0\n");
  Inventory found = survey({.installed = false}, "box", root.path());
  ASSERT_EQ(found.cards.size(), 3U);
  EXPECT_EQ(found.cards[0].uuid, "GPU-deadbeef00000001");
  EXPECT_EQ(found.cards[0].model, "AMD Instinct MI250X gfx90a");
  EXPECT_EQ(nominal_memory(found.cards[0]), 64 * kGiB);
  EXPECT_EQ(found.cards[1].health, GpuHealth::kUnidentified);
  EXPECT_GT(closeness_of(found.cards, found.wirings).at(0).at(2), 0U);
  EXPECT_EQ(found.use[found.cards[0].uuid].processes.value_or(std::vector<GpuProcess>()).size(), 1U);
  EXPECT_THAT(found.use[found.cards[2].uuid].processes, testing::Optional(IsEmpty()));
  EXPECT_THAT(sched::candidates_for({.gpus = 1}, {.cards = found.cards}), ElementsAre(0, 2));

  add_nvidia(root, 0);
  const sched::Node both{.cards = survey({.installed = false}, "box", root.path()).cards};
  EXPECT_THAT(sched::candidates_for({.gpus = 1}, both), ElementsAre(0));
  EXPECT_THAT(sched::candidates_for({.gpus = 1, .gpu_type = "mi250x"}, both), ElementsAre(1, 3));
  EXPECT_THAT(devices_outside({both.cards[1]}, both.cards, root.path()),
              ElementsAre(makedev(195, 0), makedev(226, 130), makedev(226, 137)));
}

TEST(Machine, MigInstancesAreCardsOfTheirOwnType) {
  const Scratch root;
  add_nvidia(root, 0);
  add_nvidia(root, 1);
  for (const int instance : {1, 2}) {
    const std::string folder = fmt::format("/proc/driver/nvidia/capabilities/gpu1/mig/gi{}", instance);
    root.write(folder + "/access", fmt::format("DeviceFileMinor: {}\nDeviceFileMode: 292\n", 138 + (9 * instance)));
    root.write(folder + "/ci0/access", fmt::format("DeviceFileMinor: {}\n", 139 + (9 * instance)));
  }
  const NvmlReport nvml =
      read_nvml_report("instance\tGPU-1\tMIG-a\t1\t0\t5100273664\tNVIDIA A100-SXM4-40GB MIG 1g.5gb\n");
  const sched::Node node{.cards = survey(nvml, "box", root.path()).cards};
  ASSERT_EQ(node.cards.size(), 4U);
  EXPECT_EQ(node.cards[1].health, GpuHealth::kSplit);
  EXPECT_EQ(node.cards[3].uuid, "MIG-GPU-1/2/0") << "NVML has not named it";
  EXPECT_EQ(node.cards[2].parent, "GPU-1");
  for (const Resources& whole :
       {Resources{.gpus = 1}, {.gpus = 1, .gpu_type = "a100"}, {.gpus = 1, .gpu_memory = 6 * kGiB}})
    EXPECT_THAT(sched::candidates_for(whole, node), ElementsAre(0));
  EXPECT_THAT(sched::candidates_for({.gpus = 1, .gpu_type = "1g.5gb"}, node), ElementsAre(2));
  EXPECT_THAT(sched::candidates_for({.gpus = 1, .gpu_memory = 4 * kGiB}, node), ElementsAre(0, 2));
  EXPECT_THAT(devices_outside({node.cards[2]}, node.cards, root.path()),
              ElementsAre(makedev(195, 0), makedev(510, 156), makedev(510, 157)));
}

TEST(Machine, ALinkOutweighsASwitchAndThatANumaNode) {
  const Scratch root;
  const Strings places = {"pci0000:00/0000:00:01.0/0000:10:00.0", "pci0000:00/0000:00:01.0/0000:10:00.0",
                          "pci0000:00/0000:00:02.0", "pci0000:80/0000:80:01.0", "pci0000:80/0000:80:02.0"};
  must(sys::make_folders(root.path() + "/sys/bus/pci/devices", 0700));
  for (std::size_t i = 0; i < places.size(); ++i) {
    add_nvidia(root, static_cast<int>(i));
    const std::string device = fmt::format("/sys/devices/{}/0000:0{}:00.0", places[i], i);
    root.write(device + "/numa_node", i < 3 ? "0" : "1");
    std::filesystem::create_symlink(root.path() + device,
                                    fmt::format("{}/sys/bus/pci/devices/0000:0{}:00.0", root.path(), i));
  }
  const Inventory found =
      survey(read_nvml_report("links\tGPU-0\tswitch\tswitch\nlinks\tGPU-4\tswitch\n"), "box", root.path());
  const std::vector<std::uint32_t> near = closeness_of(found.cards, found.wirings).at(0);
  EXPECT_TRUE(near[4] > near[1] && near[1] > near[2] && near[2] > near[3]);
}

}  // namespace
}  // namespace berth::gpu
