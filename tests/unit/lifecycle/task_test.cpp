#include "lifecycle/task.h"

#include "support.h"

namespace berth::lifecycle {
namespace {

constexpr TaskTraits kPlain{.owner = "alice", .has_cards = true};
constexpr TaskTraits kRerunnable{.owner = "alice", .has_cards = true, .reruns_after_faults = 1};

event::Ended ended(JobState state) { return {{.outcome = {.state = state}}}; }

// Feeds the events to a running task, and tells what became of it: each attempt that was recorded, then its phase.
std::string story_of(const TaskTraits& traits, const std::vector<Event>& events) {
  const std::map<Phase, std::string> phases = {{Phase::kWaiting, "waits"},  {Phase::kRunning, "runs"},
                                               {Phase::kSweeping, "swept"}, {Phase::kAwaitingPoll, "awaits a poll"},
                                               {Phase::kPlaced, "placed"},  {Phase::kEnded, "over"}};
  TaskState state{.phase = Phase::kRunning};
  Strings story;
  for (const Event& happened : events) {
    Transition transition = step(std::move(state), happened, traits, {});
    state = std::move(transition.state);
    if (transition.refusal != Refusal::kNone) story.emplace_back("refused");
    for (const Effect& each : transition.effects) {
      if (const auto* const record = std::get_if<effect::RecordAttempt>(&each))
        story.push_back(describe(record->ending.outcome));
    }
  }
  story.push_back(fmt::format("attempt {} {}", state.attempt, phases.at(state.phase)));
  return join(story, " / ");
}

TEST(Task, EndsOrWaitsAgain) {
  const event::Cancelled cancel{"bob"};
  const event::RequeueRequested requeue{"bob"};
  const event::CardFailed fault{"Xid 79"};
  const event::Preempted needed{"job 9 needs its cards"};
  const event::Ended failure = ended(JobState::kFailed);
  struct Row {
    const char* when;
    TaskTraits traits;
    std::vector<Event> events;
    const char* story;
  };
  const std::vector<Row> rows = {
      {"it completes", kRerunnable, {ended(JobState::kCompleted)}, "COMPLETED / attempt 0 over"},
      {"it reaches its limit", kPlain, {ended(JobState::kTimeout)}, "TIMEOUT / attempt 0 over"},
      {"it is cancelled, and keeps its cards until it has gone", kPlain, {cancel}, "attempt 0 runs"},
      {"it asks to be requeued and exits",
       kPlain,
       {requeue, ended(JobState::kCompleted)},
       "REQUEUED: requeued by bob / attempt 1 waits"},
      {"it is cancelled while being requeued",
       kPlain,
       {requeue, cancel, ended(JobState::kRequeued)},
       "CANCELLED: cancelled by bob / attempt 0 over"},
      {"it is requeued after being cancelled", kPlain, {cancel, requeue}, "refused / attempt 0 runs"},
      {"it is preempted",
       kPlain,
       {needed, ended(JobState::kPreempted)},
       "PREEMPTED: job 9 needs its cards / attempt 1 waits"},
      {"it requeues itself on being warned",
       kPlain,
       {needed, requeue, ended(JobState::kCompleted)},
       "PREEMPTED: job 9 needs its cards / attempt 1 waits"},
      {"it completes before it is warned", kPlain, {needed, ended(JobState::kCompleted)}, "COMPLETED / attempt 0 over"},
      {"it is cancelled while being preempted",
       kPlain,
       {needed, cancel, ended(JobState::kPreempted)},
       "CANCELLED: cancelled by bob / attempt 0 over"},
      {"it is preempted, and is attached",
       {.owner = "alice", .is_attached = true},
       {needed, ended(JobState::kPreempted)},
       "PREEMPTED: job 9 needs its cards / attempt 0 over"},
      {"its supervisor dies before the start", kPlain, {event::SupervisorLost()}, "attempt 0 waits"},
      {"that happens after it was cancelled",
       kPlain,
       {cancel, event::SupervisorLost()},
       "CANCELLED: cancelled by bob / attempt 0 over"},
      {"its supervisor dies later", kPlain, {event::SupervisorLost{.had_started = true}}, "attempt 0 swept"},
      {"its attempt file goes while it is being requeued",
       kPlain,
       {requeue, event::Vanished{"gone"}},
       "LOST: gone / attempt 0 over"},
      {"a card fails, and it has no --requeue", kPlain, {fault, failure}, "FAILED / attempt 0 over"},
      {"a card fails under it", kRerunnable, {fault, ended(JobState::kRequeued)}, "REQUEUED: Xid 79 / attempt 1 waits"},
      {"it fails, and no poll has ended", kRerunnable, {failure}, "attempt 0 awaits a poll"},
      {"a poll then finds a fault", kRerunnable, {failure, fault}, "REQUEUED: Xid 79 / attempt 1 waits"},
      {"a poll then finds none", kRerunnable, {failure, event::CardsFoundSound()}, "FAILED / attempt 0 over"},
      {"it is cancelled before that poll", kRerunnable, {failure, cancel, fault}, "FAILED / attempt 0 over"},
      {"it is cancelled just as a card makes it fail",
       kRerunnable,
       {cancel, failure, fault},
       "FAILED / attempt 0 over"},
      {"it has used up its reruns",
       kRerunnable,
       {failure, fault, event::Placed(), fault, failure},
       "REQUEUED: Xid 79 / FAILED / attempt 1 over"},
      {"the daemon restarts while a fault requeues it",
       kRerunnable,
       {event::DaemonRestarted{{.requeued_by = "berth"}, "Xid 79"}, ended(JobState::kRequeued)},
       "REQUEUED: Xid 79 / attempt 1 waits"},
      {"the daemon restarts before the poll", kRerunnable, {failure, event::DaemonRestarted()}, "attempt 0 runs"},
  };
  for (const auto& row : rows) EXPECT_EQ(story_of(row.traits, row.events), row.story) << row.when;
}

TEST(Task, WaitsForAPollOnlyUntilItsDeadline) {
  const TaskState failed = step({.phase = Phase::kRunning}, ended(JobState::kFailed), kRerunnable, {}).state;
  const Instant deadline = Instant() + kLongestWaitForPoll;
  EXPECT_EQ(failed.deadline, deadline);
  const auto phase_at = [&](Instant instant) {
    return step(failed, event::DeadlinePassed(), kRerunnable, {.instant = instant}).state.phase;
  };
  EXPECT_EQ(phase_at(deadline - Millis(1)), Phase::kAwaitingPoll);
  EXPECT_EQ(phase_at(deadline), Phase::kEnded);
}

TEST(Task, ItsOwnerNeedsNoNewsOfACancellationOfTheirOwn) {
  const auto owner_knows = [](const std::string& canceller) {
    const Transition transition = step({.phase = Phase::kHeld}, event::Cancelled{canceller}, kPlain, {});
    return std::get<effect::RecordAttempt>(transition.effects.at(0)).owner_knows;
  };
  EXPECT_TRUE(owner_knows("alice"));
  EXPECT_FALSE(owner_knows("root"));
}

TEST(Ending, NamesWhoCancelledIt) {
  EXPECT_EQ(canceller_in(cancelled_by("bob")), "bob");
  EXPECT_EQ(canceller_in(client_gone()), std::nullopt);
}

}  // namespace
}  // namespace berth::lifecycle
