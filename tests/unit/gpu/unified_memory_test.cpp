#include "gpu/inventory.h"
#include "sched/placement.h"
#include "support.h"
#include "sys/host.h"

namespace berth::sched {
namespace {

Gpu unified_card(std::uint32_t index, Bytes memory) {
  Gpu gpu = card(index, "NVIDIA GB10", memory);
  gpu.has_unified_memory = true;
  return gpu;
}

TEST(UnifiedMemory, IsKnownByTheModelAndNotByAMissingSize) {
  const std::vector<Gpu> kernel = {{.uuid = "GPU-a", .pci = "0000:01:00.0", .model = "NVIDIA GB10"},
                                   {.uuid = "GPU-b", .pci = "0000:02:00.0", .model = "NVIDIA GB200"}};
  for (const gpu::NvmlReport& nvml : {gpu::NvmlReport{.installed = false}, {.count = 2, .cards = kernel}}) {
    const std::vector<Gpu> cards = gpu::combine(kernel, nvml, "box").cards;
    EXPECT_TRUE(cards.at(0).has_unified_memory);
    EXPECT_EQ(nominal_memory(cards.at(0)), sys::memory_size());
    EXPECT_FALSE(cards.at(1).has_unified_memory);
    EXPECT_EQ(cards.at(1).memory, std::nullopt);
  }
}

TEST(UnifiedMemory, IsBookedTogetherWithTheHosts) {
  const Node node{.cards = {unified_card(0, 120 * kGiB)}, .cpus = 8, .memory = 120 * kGiB};
  EXPECT_TRUE(fits({.gpus = 1, .gpu_memory = 100 * kGiB, .memory = 20 * kGiB}, node, "it"));
  EXPECT_THAT(complaint(fits({.gpus = 1, .gpu_memory = 100 * kGiB, .memory = 21 * kGiB}, node, "it")),
              HasSubstr("120G for its CPUs and GPUs together"));

  Room room = idle_room(node);
  room.take(booking_for({.gpus = 1, .memory = 10 * kGiB, .gpu_share = 50 * kGiB}, {0}, node), node);
  EXPECT_TRUE(has_room({.gpus = 1, .gpu_share = 60 * kGiB}, {0}, room, node));
  EXPECT_FALSE(has_room({.gpus = 1, .gpu_share = 61 * kGiB}, {0}, room, node));
  EXPECT_FALSE(has_room({.memory = 61 * kGiB}, {}, room, node));
}

TEST(UnifiedMemory, ThatIsTakenSendsAJobToADiscreteCard) {
  const Node node{.cards = {unified_card(0, 30 * kGiB), unified_card(1, 30 * kGiB), card(2)}, .memory = 64 * kGiB};
  const auto placed = [&](std::uint32_t gpus, Bytes free) {
    Room room = idle_room(node);
    room.memory = free;
    return place({.gpus = gpus, .gpu_memory = 20 * kGiB}, {0, 1, 2}, room, node).value_or(Candidates());
  };
  EXPECT_THAT(placed(2, 40 * kGiB), ElementsAre(0, 1));
  EXPECT_THAT(placed(2, 39 * kGiB), ElementsAre(0, 2));
  EXPECT_THAT(placed(2, 19 * kGiB), IsEmpty());
  EXPECT_THAT(placed(1, 19 * kGiB), ElementsAre(2));
}

}  // namespace
}  // namespace berth::sched
