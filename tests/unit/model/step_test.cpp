#include "model/step.h"

#include "support.h"

namespace berth {
namespace {

TEST(StepList, AccountsOfOneStepMergeInAnyOrder) {
  const StepList seen({{.started = Time(Seconds(9)), .cards = Strings{"GPU-1"}}});
  const StepList running({{.name = "a", .outcome = {.state = JobState::kRunning}, .started = Time(Seconds(8))}});
  const StepList ended({{.outcome = {.state = JobState::kFailed, .exit_code = 3}, .ended = Time(Seconds(12))}});
  std::array<std::size_t, 3> order = {0, 1, 2};
  do {
    StepList merged;
    for (const std::size_t each : order) merged.merge(std::array{seen, running, ended}.at(each));
    EXPECT_EQ(merged.text(), "0\tFAILED\t3\t-\t8\t12\tGPU-1\ta\n");
  } while (std::ranges::next_permutation(order).found);
}

TEST(StepList, AStepThatWasNotSeenOnOneOfItsNodesHasUnknownCards) {
  StepList first({{.number = 0, .cards = Strings{"GPU-1"}}, {.number = 1, .cards = Strings{"GPU-1"}}});
  first.join(StepList({{.number = 0, .cards = Strings{"GPU-2"}}, {.number = 1}}));
  EXPECT_EQ(first.all().at(0).cards, (Strings{"GPU-1", "GPU-2"}));
  EXPECT_EQ(first.all().at(1).cards, std::nullopt);
}

TEST(StepList, ANameCannotPassForAnotherStep) {
  EXPECT_EQ(StepList({{.name = "x\n1\tFAILED\t1\t-\t-\t-\tGPU-1\ty"}}).all().size(), 1);
}

}  // namespace
}  // namespace berth
