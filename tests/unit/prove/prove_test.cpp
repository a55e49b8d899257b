// The plan and the verdict of `doctor --prove`, for what the labs cannot set up. The rest is in tests/lab/gpu.
#include "prove/verdict.h"
#include "support.h"

namespace berth {
namespace {

Gpu instance_of(const Gpu& whole, std::string uuid) {
  Gpu instance = whole;
  instance.parent = whole.uuid;
  instance.uuid = std::move(uuid);
  return instance;
}

Strings plan_for(const std::vector<GpuStatus>& cards, bool is_cluster) {
  Strings jobs;
  for (const prove::Trial& trial : prove::plan_trials(cards, is_cluster))
    jobs.push_back(fmt::format("{}{}@{}", trial.cards, trial.gpu_type, trial.host));
  return jobs;
}

// A confined job in which all went well on that card.
prove::Trial sound_trial(const Gpu& own, const Gpu& opened) {
  const gpu::CudaDevice device{.uuid = "GPU" + own.uuid.substr(3), .kernel = gpu::KernelResult::kRight};
  return {.cards = 1,
          .job = "1",
          .seen =
              prove::Observation{
                  .granted = {own.uuid}, .cuda = {.installed = true, .devices = {device}}, .opened = {opened}},
          .record = Record{.isolation = "cgroup2", .gpus = {own}}};
}

TEST(ProofPlan, HasAJobForEachFreeInstanceAndNoPairOfThem) {
  Gpu split = card(0);
  split.health = GpuHealth::kSplit;
  Gpu amd = card(2);
  amd.make = Make::kAmd;
  EXPECT_THAT(
      plan_for({{split}, {instance_of(card(0), "MIG-a")}, {instance_of(card(0), "MIG-b")}, {card(1)}, {amd}}, false),
      ElementsAre("1mig@", "1mig@", "1@", "0@"));
  EXPECT_THAT(plan_for({{amd}}, false), IsEmpty());
}

TEST(ProofPlan, SendsThePairToTheIdlestHostThatHasTwoCards) {
  const auto on = [](const char* host, std::uint32_t index, const char* job) {
    GpuStatus status{.gpu = card(index), .job = job, .user = job};
    status.gpu.host = host;
    return status;
  };
  EXPECT_THAT(plan_for({on("a", 0, ""), on("b", 1, "7"), on("b", 2, "7"), on("c", 3, "8"), on("c", 4, "")}, true),
              ElementsAre("1@a", "1@c", "0@a", "2@c"));
}

TEST(ProofVerdict, AnInstanceMayOpenItsOwnCardAndNoOther) {
  const Gpu instance = instance_of(card(0), "MIG-5c4a0f72");
  EXPECT_THAT(rules_of(prove::judge_trial({}, sound_trial(instance, card(0)))), ElementsAre("proved"));
  EXPECT_THAT(rules_of(prove::judge_trial({}, sound_trial(instance, card(1)))), ElementsAre("other-cards-open"));
}

TEST(ProofVerdict, AJobThatTheHookFoundUnconfinedDoesNotPass) {
  prove::Trial trial = sound_trial(card(0), card(1));
  trial.record = Record{.isolation = "none", .gpus = {card(0)}, .note = "it could also open /dev/nvidia6"};
  EXPECT_THAT(rules_of(prove::judge_trial({.status = {.isolation = "cgroup"}}, trial)),
              ElementsAre("other-cards-open"));
  EXPECT_THAT(rules_of(prove::judge_trial({.status = {.isolation = "none"}}, trial)), ElementsAre("proved"));
}

TEST(ProofVerdict, AClusterWithoutHooksDoesNotPass) {
  prove::Trial trial = sound_trial(card(0), card(0));
  trial.seen =
      prove::Observation{.cuda = {.installed = true, .devices = {{.uuid = card(0).uuid}}}, .opened = {card(0)}};
  trial.record.reset();
  const std::vector<Finding> findings =
      prove::judge_trial({.status = {.engine = "slurm", .isolation = "cgroup"}, .is_cluster = true}, trial);
  EXPECT_THAT(rules_of(findings), ElementsAre("history-against-job", "not-proved"));
  EXPECT_EQ(findings.front().help, "install the hooks of `berth setup slurm`");
}

TEST(ProofVerdict, CardsWithoutUuidsAreCounted) {
  prove::Trial trial = sound_trial(card(0), card(0));
  trial.host = "n1";
  const GpuStatus unnamed{.gpu = {.host = "n1"}};
  const prove::Proof proof{
      .status = {.engine = "slurm"}, .is_cluster = true, .cards_before = {unnamed, unnamed}, .trials = {trial, trial}};
  EXPECT_EQ(prove::judge(proof).back().message, "n1 had 2 cards free, and the jobs reached only 1");
}

}  // namespace
}  // namespace berth
