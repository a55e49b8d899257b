#include "sched/preemption.h"
#include "sched/scheduler.h"
#include "support.h"

namespace berth::sched {
namespace {

using std::chrono::hours;
using std::chrono::minutes;

// Four cards, on which a test puts tasks and then asks what one pass does.
class Lending : public testing::Test {
 protected:
  Running& lend(JobNumber job, const Candidates& cards, Seconds has_run) {
    return situation.running.emplace_back(
        Running{.id = {.number = job},
                .booking = booking_for({.gpus = static_cast<std::uint32_t>(cards.size())}, cards, node),
                .started = situation.now - has_run,
                .is_preemptible = true});
  }

  void submit(JobNumber job, std::uint32_t gpus, Preemptible preemptible = Preemptible::kNever, Seconds has_run = {}) {
    scheduler.set_ready(
        {.job = job, .resources = {.gpus = gpus}, .preemptible = preemptible, .round = round_after(has_run)}, 1,
        situation.now);
  }

  // For example "stop 1, lend 2, start 3".
  std::string pass() {
    Strings told;
    for (const Action& action : scheduler.pass(situation)) {
      if (const auto* const start = std::get_if<Start>(&action)) {
        told.push_back(fmt::format("{} {}", start->is_preemptible ? "lend" : "start", start->job.job));
        situation.running.push_back(running_from(*start, situation));
      } else {
        const JobId task = std::get<Stop>(action).task;
        told.push_back("stop " + to_string(task));
        std::ranges::find(situation.running, task, &Running::id)->stopping_since = situation.now;
      }
    }
    return join(told, ", ");
  }

  void end(JobNumber job) {
    std::erase_if(situation.running, [job](const Running& task) { return task.id.number == job; });
  }

  const Node node{.cards = {card(0), card(1), card(2), card(3)}, .cpus = 2};
  Situation situation{.node = node, .notice = Seconds(60), .now = Time(hours(1000))};
  Scheduler scheduler{Policy()};
};

TEST_F(Lending, TheTaskThatWouldLoseLeastIsStopped) {
  lend(1, {0, 1}, minutes(6));
  lend(2, {2}, minutes(20));
  lend(3, {3}, minutes(10));
  submit(9, 1);
  EXPECT_EQ(pass(), "stop 3");
  EXPECT_EQ(pass(), "") << "one is enough";
  end(3);
  EXPECT_EQ(pass(), "start 9");
}

TEST_F(Lending, OneTaskIsStoppedRatherThanTwoCheaperOnes) {
  lend(1, {0, 1}, hours(5));
  lend(2, {2}, minutes(1));
  lend(3, {3}, minutes(1));
  submit(9, 2);
  EXPECT_EQ(pass(), "stop 1");
}

TEST_F(Lending, NothingIsStoppedWhereThatWouldNotBeEnough) {
  lend(1, {0}, hours(1)).is_preemptible = false;
  lend(2, {1, 2, 3}, hours(1));
  submit(9, 4);
  EXPECT_EQ(pass(), "");
  end(1);
  EXPECT_EQ(pass(), "stop 2");
}

TEST_F(Lending, CardsThatAreBeingClearedGoToNobodyElse) {
  lend(1, {0, 1}, hours(1));
  lend(2, {2, 3}, hours(1));
  submit(9, 4);
  EXPECT_EQ(pass(), "stop 1, stop 2");
  end(1);
  submit(1, 2, Preemptible::kAlways);
  submit(3, 1);
  EXPECT_EQ(pass(), "");
  end(2);
  EXPECT_EQ(pass(), "start 9");
}

TEST_F(Lending, ATaskThatOutlastsItsNoticeIsNotWaitedFor) {
  lend(1, {0, 1}, minutes(1));
  lend(2, {2, 3}, hours(1));
  submit(9, 2);
  EXPECT_EQ(pass(), "stop 1");
  situation.now = scheduler.next_review().value_or(Time());
  EXPECT_EQ(pass(), "stop 2");
}

TEST_F(Lending, CardsThatAreKeptForAWideJobAreLent) {
  Running& ordinary = lend(1, {0}, hours(1));
  ordinary.is_preemptible = false;
  ordinary.ends_by = situation.now + hours(1);
  submit(2, 4);
  submit(3, 1);
  submit(4, 3, Preemptible::kAlways);
  EXPECT_EQ(pass(), "lend 4");
}

TEST_F(Lending, OnlyWorkPastALimitIsLentWhenThatIsTheDefault) {
  scheduler.set_policy(0, {.max_gpus = 2});
  for (const JobNumber job : {1, 2, 3}) submit(job, 1, Preemptible::kPastGpuLimit);
  EXPECT_EQ(pass(), "start 1, start 2, lend 3");
}

TEST_F(Lending, AJobThatHasRunLessStopsAnotherOnlyAfterItsShortestTurn) {
  lend(1, {0, 1, 2, 3}, minutes(30)).ran_before = hours(9);
  submit(2, 1, Preemptible::kAlways, hours(20));
  submit(3, 1, Preemptible::kAlways, hours(2));
  EXPECT_EQ(pass(), "");
  situation.now = scheduler.next_review().value_or(Time());
  EXPECT_EQ(situation.now - situation.running.front().started, kShortestTurn);
  EXPECT_EQ(pass(), "stop 1");
  end(1);
  EXPECT_EQ(pass(), "lend 3, lend 2");
}

TEST_F(Lending, JobsOfOneRoundDoNotStopEachOther) {
  lend(1, {0, 1, 2, 3}, hours(7));
  submit(2, 1, Preemptible::kAlways, hours(1));
  EXPECT_EQ(pass(), "");
}

TEST_F(Lending, TasksAreStoppedInTimeForMaintenance) {
  lend(1, {0}, hours(1));
  lend(2, {1}, hours(1));
  const Time from = situation.now + hours(1);
  situation.windows = {{.id = 1, .from = from, .until = from + hours(1), .cards = {1, 2}}};
  EXPECT_EQ(pass(), "");
  situation.now = scheduler.next_review().value_or(Time());
  EXPECT_EQ(situation.now, from - situation.notice);
  EXPECT_EQ(pass(), "stop 2");
}

}  // namespace
}  // namespace berth::sched
