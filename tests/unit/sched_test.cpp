#include "sched/scheduler.h"
#include "support.h"

namespace berth::sched {
namespace {

Node mixed_node() {
  return {.cards = {card(0), card(1), card(2, "Tesla T4", 15360 * kMiB), card(3, "NVIDIA H100", 81559 * kMiB)},
          .cpus = 2,
          .memory = 64 * kGiB};
}

// "1:0,1 2:" for job 1 on cards 0 and 1, and job 2 on none. Jobs are numbered from 1.
std::string plan(const std::vector<Resources>& jobs, const std::vector<bool>& free_cards,
                 const Node& node = mixed_node()) {
  Scheduler scheduler;
  JobNumber number = 0;
  for (const Resources& job : jobs) scheduler.set_ready(++number, job, 1);
  Strings starts;
  for (const Start& start : scheduler.pass(node, {.cards = free_cards, .cpus = node.cpus, .memory = node.memory})) {
    Strings cards;
    for (const std::size_t position : start.cards) cards.push_back(std::to_string(position));
    starts.push_back(fmt::format("{}:{}", start.job, join(cards, ",")));
  }
  return join(starts, " ");
}

TEST(Fit, ARefusalSaysWhatThereIs) {
  EXPECT_EQ(
      complaint(fits({.gpus = 3, .gpu_type = "a100"}, mixed_node(), "this machine")),
      "the request for 3 GPUs of type 'a100' can never run: this machine has 4 GPUs: 2 x NVIDIA A100-SXM4-40GB (40G), "
      "1 x Tesla T4 (15G), 1 x NVIDIA H100 (79.6G) / the most that can run is --gpus 2");
  EXPECT_THAT(complaint(fits({.cpus = 3}, mixed_node(), "it")), HasSubstr("it has 2 CPUs"));
  EXPECT_THAT(complaint(fits({.memory = 65 * kGiB}, mixed_node(), "it")), HasSubstr("it has 64G"));
}

TEST(Fit, ACardIsAsLargeAsItIsSoldAndAnUnknownSizeIsNotEnough) {
  Node node = mixed_node();
  EXPECT_TRUE(fits({.gpus = 1, .gpu_memory = 80 * kGiB}, node, ""));
  EXPECT_FALSE(fits({.gpus = 2, .gpu_memory = 41 * kGiB}, node, ""));
  node.cards[3].memory.reset();
  EXPECT_THAT(complaint(fits({.gpus = 1, .gpu_memory = 41 * kGiB}, node, "")), HasSubstr("unknown"));
}

TEST(Scheduler, IsFirstComeFirstServedAmongJobsThatCompete) {
  const std::vector<bool> all(4, true);
  const std::vector<bool> first_busy = {false, true, true, true};
  const Resources one{.gpus = 1};
  EXPECT_EQ(plan({one, one, one, one, one}, all), "1:0 2:1 3:2 4:3") << "GPU jobs count no CPU";
  EXPECT_EQ(plan({{}, {}, {}}, all), "1: 2:") << "other jobs count one";
  EXPECT_EQ(plan({{.gpus = 4}, one}, first_busy), "") << "a wide job is not overtaken";
  EXPECT_EQ(plan({{.gpus = 4}, {}}, first_busy), "2:") << "except by one that needs no GPU";
  EXPECT_EQ(plan({{.gpus = 4, .cpus = 2}, {}}, first_busy), "") << "unless it needs the CPUs";
  EXPECT_EQ(plan({{.gpus = 2, .gpu_type = "a100"}, one}, first_busy), "2:2") << "other types are free to use";
  EXPECT_EQ(plan({{.memory = 40 * kGiB}, {.gpus = 1, .memory = 40 * kGiB}}, all), "1:") << "memory counts";
}

TEST(Scheduler, AJobWhoseCardsHaveGoneHoldsNobodyUp) {
  Node node = mixed_node();
  node.cards[0].health = GpuHealth::kLost;
  EXPECT_EQ(plan({{.gpus = 4}, {.gpus = 1}}, {true, true, true, true}, node), "2:1");
}

}  // namespace
}  // namespace berth::sched
