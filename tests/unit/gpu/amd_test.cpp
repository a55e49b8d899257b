#include <sys/sysmacros.h>

#include <set>

#include "gpu/kernel.h"
#include "gpu/machine.h"
#include "model/gpu_selector.h"
#include "sched/fit.h"
#include "support.h"

namespace berth::gpu {
namespace {

constexpr int kMi300Target = 90402;
constexpr int kStrixHaloTarget = 110501;

// A host as amdgpu and KFD describe it. The Nth node that is added has the render node 127 + N.
class AmdHost {
 public:
  AmdHost() { write("/proc/devices", "226 drm\n"); }

  void write(const std::string& name, std::string_view text) const { root_.write(name, text); }
  [[nodiscard]] const std::string& path() const { return root_.path(); }

  void write_device(int bus, std::string_view name, std::string_view text) const {
    write(fmt::format("/sys/bus/pci/devices/0000:{:02x}:00.0/{}", bus, name), text);
  }

  void add_node(int bus, int partition, std::uint64_t id, int target, Bytes memory) {
    const int minor_number = 128 + nodes_++;
    const std::string folder = fmt::format("/sys/devices/virtual/kfd/kfd/topology/nodes/{}", nodes_);
    write(folder + "/gpu_id", std::to_string(nodes_ * 1000));
    write(folder + "/properties",
          fmt::format("location_id {}\nunique_id {}\ndrm_render_minor {}\ngfx_target_version {}\n",
                      (bus * 256) + partition, id, minor_number, target));
    write(folder + "/mem_banks/0/properties", fmt::format("heap_type 1\nsize_in_bytes {}\n", memory));
    write(fmt::format("/dev/dri/renderD{}", minor_number), "");
    std::string device = fmt::format("/sys/bus/pci/devices/0000:{:02x}:00.0", bus);
    if (partition > 0) device = fmt::format("/sys/devices/platform/amdgpu_xcp_{}", nodes_);
    write(fmt::format("{}/drm/renderD{}/dev", device, minor_number), fmt::format("226:{}", minor_number));
    write(fmt::format("{}/drm/card{}/dev", device, nodes_), fmt::format("226:{}", nodes_));
  }

  void add_mi300(int bus, const std::vector<std::uint64_t>& ids) {
    int partition = 0;
    for (const std::uint64_t id : ids) add_node(bus, partition++, id, kMi300Target, 192 * kGiB / ids.size());
    write_device(bus, "mem_info_vram_total", std::to_string(192 * kGiB));
  }

  void add_apu(int bus, int target, Bytes pool, Bytes set_aside) {
    add_node(bus, 0, 0, target, pool);
    write_device(bus, "mem_info_vram_total", std::to_string(set_aside));
  }

  [[nodiscard]] Inventory inventory(const std::string& host = "box") const {
    return survey({.installed = false}, host, path());
  }

 private:
  Scratch root_;
  int nodes_ = 0;
};

TEST(AmdPartitions, WithIdsOfTheirOwnAreNamedByThemAndBelongToTheirCard) {
  AmdHost host;
  host.add_mi300(0x11, {0xa1, 0xa2, 0xa3});
  host.write_device(0x11, "unique_id", "00000000000000a0\n");
  const std::vector<Gpu> cards = host.inventory().cards;
  ASSERT_EQ(cards.size(), 4U);
  EXPECT_EQ(cards[0].health, GpuHealth::kSplit);
  EXPECT_EQ(cards[0].uuid, "GPU-00000000000000a0");
  EXPECT_EQ(cards[2].parent, cards[0].uuid);
  EXPECT_THAT(sched::candidates_for({.gpus = 2}, {.cards = cards}), ElementsAre(1, 2, 3));
  EXPECT_THAT(cuda_names({cards[2], cards[3]}, cards, false),
              ElementsAre("GPU-00000000000000a2", "GPU-00000000000000a3"));
  EXPECT_THAT(cuda_names({cards[2], cards[3]}, cards, true), ElementsAre("0", "1"));
  EXPECT_TRUE(must(parse_gpu_selector(cards[2].uuid)).names_part(cards[2]));
  EXPECT_FALSE(must(parse_gpu_selector(cards[0].uuid)).names_part(cards[2]));
}

TEST(AmdPartitions, ThatRepeatAnIdAreNamedByTheirPlaceAmongTheNodesThatOpen) {
  AmdHost host;
  host.add_mi300(0x11, {0xa0, 0xa0});
  host.add_mi300(0x21, {0xb0, 0xb0});
  const std::vector<Gpu> cards = host.inventory().cards;
  ASSERT_EQ(cards.size(), 6U);
  std::set<std::string> identities;
  for (const Gpu& each : cards) identities.insert(each.uuid);
  EXPECT_EQ(identities.size(), 6U);
  EXPECT_THAT(cards[4].uuid, testing::StartsWith("BERTH-"));
  EXPECT_EQ(cards[4].parent, "GPU-00000000000000b0");
  EXPECT_THAT(cuda_names({cards[1], cards[2], cards[5]}, cards, false), ElementsAre("0", "1", "3"));

  std::filesystem::remove(host.path() + "/dev/dri/renderD129");
  const std::vector<Gpu> later = host.inventory().cards;
  EXPECT_EQ(later[5].uuid, cards[5].uuid);
  EXPECT_THAT(cuda_names({later[5]}, later, false), ElementsAre("2"));
}

TEST(AmdPartitions, OpenOnlyTheirOwnRenderNode) {
  AmdHost host;
  host.add_mi300(0x11, {0xa1, 0xa2});
  const std::vector<Gpu> cards = host.inventory().cards;
  EXPECT_THAT(devices_outside({cards.at(1)}, cards, host.path()),
              ElementsAre(makedev(226, 1), makedev(226, 2), makedev(226, 129)));
  EXPECT_THAT(devices_outside({cards.at(2)}, cards, host.path()),
              ElementsAre(makedev(226, 1), makedev(226, 2), makedev(226, 128)));
}

TEST(AmdPartitions, AreNotCreditedWithTheWholeCardsUse) {
  AmdHost host;
  host.add_mi300(0x11, {0xa1, 0xa2});
  host.write_device(0x11, "gpu_busy_percent", "50");
  host.write_device(0x11, "ras/umc_err_count", "ue: 1\nce: 0\n");
  host.write("/sys/devices/virtual/kfd/kfd/proc/77/vram_2000", "4096\n");
  Inventory found = host.inventory();
  const auto use = [&](std::size_t position) { return found.use[found.cards.at(position).uuid]; };
  EXPECT_EQ(use(0).utilisation, 50U);
  EXPECT_EQ(use(0).wear.uncorrected, 1U);
  EXPECT_EQ(use(1).utilisation, std::nullopt);
  EXPECT_EQ(use(1).memory, 0U);
  EXPECT_EQ(use(2).memory, 4096U);
}

TEST(AmdPartitions, OfAnApuHaveUnifiedMemoryAndTheirCardHasNone) {
  AmdHost host;
  host.add_mi300(0x11, {0xa1, 0xa2});
  host.write_device(0x11, "mem_info_vram_total", "0");
  const std::vector<Gpu> cards = host.inventory().cards;
  EXPECT_FALSE(cards.at(0).has_unified_memory) << "a job on a partition would be charged twice";
  EXPECT_TRUE(cards.at(1).has_unified_memory);
}

TEST(AmdPartitions, AreNotMistakenForVirtualFunctions) {
  AmdHost host;
  host.add_mi300(0x11, {0xa1, 0xa2});
  host.write("/sys/bus/pci/devices/0000:11:00.1/drm/renderD129/dev", "226:129");
  const std::vector<Gpu> cards = host.inventory().cards;
  ASSERT_EQ(cards.size(), 2U);
  EXPECT_EQ(cards[1].pci + cards[1].parent, "0000:11:00.1");
}

TEST(AmdApu, HasAnIdentityOfItsHostThatRocmIsNeverTold) {
  const auto apu_of = [](const std::string& name, std::string_view machine_id, int bus) {
    AmdHost host;
    host.write("/etc/machine-id", machine_id);
    host.add_apu(bus, kStrixHaloTarget, 110 * kGiB, 512 * kMiB);
    return host.inventory(name).cards.at(0);
  };
  const Gpu apu = apu_of("n1", "aa", 0xc3);
  EXPECT_EQ(apu.uuid, "BERTH-fabf83b63ee0d3d9") << "histories hold this, so it must never change";
  EXPECT_EQ(apu_of("n1", "aa", 0xc6).uuid, apu.uuid);
  EXPECT_NE(apu_of("n2", "aa", 0xc3).uuid, apu.uuid);
  EXPECT_NE(apu_of("n1", "bb", 0xc3).uuid, apu.uuid);
  EXPECT_TRUE(must(parse_gpu_selector(short_uuid(apu.uuid))).matches(apu));
  EXPECT_TRUE(sched::suits(apu, {.gpus = 1, .gpu_memory = 100 * kGiB}));
  EXPECT_THAT(cuda_names({apu}, {apu}, false), ElementsAre("0"));
}

TEST(AmdApu, HasUnifiedMemoryUnlessItUsesWhatTheFirmwareSetAside) {
  const auto is_unified = [](int target, Bytes pool, Bytes set_aside) {
    AmdHost host;
    host.add_apu(0xc3, target, pool, set_aside);
    return host.inventory().cards.at(0).has_unified_memory;
  };
  EXPECT_TRUE(is_unified(kStrixHaloTarget, 110 * kGiB, 512 * kMiB));
  EXPECT_TRUE(is_unified(kStrixHaloTarget, 16 * kGiB, 96 * kGiB));
  EXPECT_FALSE(is_unified(kStrixHaloTarget, 96 * kGiB, 96 * kGiB));
  EXPECT_TRUE(is_unified(990000, 110 * kGiB, 512 * kMiB)) << "a later APU is known by its pool";
  EXPECT_FALSE(is_unified(kMi300Target, 24 * kGiB, 192 * kGiB));
}

TEST(AmdApu, BesideADiscreteCardMustBeAskedForByItsModel) {
  AmdHost host;
  host.add_mi300(0x11, {0xa0});
  host.add_apu(0xc3, 100306, 16 * kGiB, 512 * kMiB);
  const sched::Node node{.cards = host.inventory().cards};
  EXPECT_THAT(sched::candidates_for({.gpus = 1}, node), ElementsAre(0));
  EXPECT_THAT(sched::candidates_for({.gpus = 1, .gpu_type = "amd"}, node), ElementsAre(0));
  EXPECT_THAT(sched::candidates_for({.gpus = 1, .gpu_type = "gfx1036"}, node), ElementsAre(1));
  EXPECT_THAT(cuda_names({node.cards[1]}, node.cards, false), ElementsAre("1"));
}

}  // namespace
}  // namespace berth::gpu
