#include "lifecycle/task.h"

#include <utility>
#include <variant>

namespace berth::lifecycle {
namespace {

bool could_be_a_cards_doing(JobState state) {
  return state == JobState::kFailed || state == JobState::kTimeout || state == JobState::kLost;
}

// Builds the transition for one event. There is one overload of on() for each event.
class Step {
 public:
  Step(TaskState state, const TaskTraits& traits, Now now) : task_(std::move(state)), traits_(traits), now_(now) {}

  Transition result() && { return {.state = std::move(task_), .effects = std::move(effects_), .refusal = refusal_}; }

  void on(const event::Submitted& submitted) {
    if (task_.phase == Phase::kNew) task_.phase = submitted.is_held ? Phase::kHeld : Phase::kWaiting;
  }

  void on(const event::Held& /*held*/) {
    if (task_.phase == Phase::kWaiting) task_.phase = Phase::kHeld;
  }

  void on(const event::Released& /*released*/) {
    if (task_.phase == Phase::kHeld) task_.phase = Phase::kWaiting;
  }

  void on(const event::Withdrawn& withdrawn) {
    if (is_queued()) end({.time = now_.time, .outcome = withdrawn.outcome});
  }

  void on(const event::Placed& /*placed*/) {
    if (task_.phase != Phase::kWaiting) return;
    task_.phase = Phase::kPlaced;
    effects_.emplace_back(effect::Launch());
  }

  void on(const event::Started& /*started*/) {
    if (task_.phase == Phase::kPlaced) task_.phase = Phase::kRunning;
  }

  void on(const event::Cancelled& cancelled) {
    if (is_queued()) {
      task_.requests.cancelled_by = cancelled.user;
      end({.time = now_.time, .outcome = cancelled_by(cancelled.user)});
    } else if (task_.phase == Phase::kAwaitingPoll) {
      // It has failed already, and all that is left to cancel is the chance that it runs again.
      end(task_.failure);
    } else if (is_supervised()) {
      if (!task_.requests.cancelled_by) task_.requests.cancelled_by = cancelled.user;
      ask_to_stop(StopKind::kCancel, *task_.requests.cancelled_by);
    }
  }

  void on(const event::RequeueRequested& requested) {
    if (task_.phase == Phase::kAwaitingPoll) {
      refusal_ = Refusal::kJustEnded;
    } else if (is_supervised() && task_.requests.cancelled_by) {
      refusal_ = Refusal::kCancelled;
    } else if (is_supervised()) {
      ask_to_requeue(requested.user);
    }
  }

  void on(const event::Preempted& needed) {
    if (!is_supervised() || task_.requests.any()) return;
    task_.requests.preempted = needed.reason;
    ask_to_stop(StopKind::kPreempt, needed.reason);
  }

  void on(const event::ShareExceeded& exceeded) {
    if (!is_supervised() || task_.requests.any()) return;
    task_.requests.over_share = exceeded.reason;
    ask_to_stop(StopKind::kOverShare, exceeded.reason);
  }

  void on(const event::CardFailed& failed) {
    if (!may_run_again_after_fault() || !task_.fault.empty()) return;
    if (task_.phase == Phase::kAwaitingPoll) {
      Ending ending = task_.failure;
      ending.outcome.reason = failed.fault;
      wait_again(std::move(ending));
    } else if (is_supervised()) {
      // The task is stopped, because a program can hang on a dead card for ever.
      task_.fault = failed.fault;
      ask_to_requeue(kQueueItself);
    }
  }

  void on(const event::Ended& ended) {
    if (!is_supervised()) return;
    Ending ending = ended.ending;
    // A job may ask to be requeued as it ends, in whatever way it then ends.
    if (task_.requests.requeued_by) restate(ending, requeued_by(*task_.requests.requeued_by));
    // A task that ended by itself before its supervisor could preempt it keeps that outcome.
    const JobState state = ending.outcome.state;
    const bool was_cut_off = state == JobState::kPreempted || state == JobState::kRequeued || state == JobState::kLost;
    const bool was_preempted = state == JobState::kPreempted || (task_.requests.preempted && was_cut_off);
    if (was_preempted) restate(ending, preempted(task_.requests.preempted.value_or(ended.ending.outcome.reason)));
    if (!was_preempted && state != JobState::kRequeued) return end_unless_a_card_failed(std::move(ending));
    // Cancelling has the last word.
    if (task_.requests.cancelled_by) {
      restate(ending, cancelled_by(*task_.requests.cancelled_by));
      return end(std::move(ending));
    }
    if (was_preempted && (traits_.is_attached || !traits_.may_requeue)) return end(std::move(ending));
    if (!was_preempted && !task_.fault.empty()) ending.outcome.reason = task_.fault;
    wait_again(std::move(ending));
  }

  void on(const event::SupervisorLost& lost) {
    if (!is_supervised()) return;
    if (lost.had_started) {
      task_.phase = Phase::kSweeping;
      effects_.emplace_back(effect::Sweep());
    } else if (task_.requests.cancelled_by) {
      end({.time = now_.time, .outcome = cancelled_by(*task_.requests.cancelled_by)});
    } else {
      // Nothing ran, so this was no attempt, and it leaves no record.
      task_ = {.phase = Phase::kWaiting, .attempt = task_.attempt};
      effects_.emplace_back(effect::RemoveFiles());
      effects_.emplace_back(effect::BackOff{.obstacle = lost.obstacle});
    }
  }

  // A request to requeue is not honoured here, since nobody has seen the task's processes go.
  void on(const event::Vanished& vanished) {
    if (!is_supervised()) return;
    end_unless_a_card_failed({.time = now_.time, .outcome = {.state = JobState::kLost, .reason = vanished.reason}});
  }

  void on(const event::CardsFoundSound& /*sound*/) {
    if (task_.phase == Phase::kAwaitingPoll) end(task_.failure);
  }

  void on(const event::DeadlinePassed& /*passed*/) {
    if (task_.phase == Phase::kAwaitingPoll && task_.deadline && *task_.deadline <= now_.instant) end(task_.failure);
  }

  // queue.db knows only that the task was placed. Whatever came after that is found again from its attempt file.
  void on(const event::DaemonRestarted& restarted) {
    if (!holds_grant(task_.phase)) return;
    task_ = {.phase = Phase::kRunning, .attempt = task_.attempt, .requests = restarted.requests};
    if (task_.requests.requeued_by && may_run_again_after_fault()) task_.fault = restarted.fault;
  }

 private:
  [[nodiscard]] bool is_queued() const { return task_.phase == Phase::kWaiting || task_.phase == Phase::kHeld; }

  [[nodiscard]] bool is_supervised() const { return holds_grant(task_.phase) && task_.phase != Phase::kAwaitingPoll; }

  [[nodiscard]] bool may_run_again_after_fault() const {
    return traits_.has_cards && !traits_.is_attached && !task_.requests.cancelled_by &&
           task_.attempt < traits_.reruns_after_faults;
  }

  // The exit code and the signal stay those that the task really had.
  static void restate(Ending& ending, Outcome as) {
    ending.outcome.state = as.state;
    ending.outcome.reason = std::move(as.reason);
  }

  void ask_to_stop(StopKind kind, const std::string& words) {
    effects_.emplace_back(effect::AskToStop{.kind = kind, .words = words});
  }

  void ask_to_requeue(const std::string& user) {
    if (!task_.requests.requeued_by) task_.requests.requeued_by = user;
    ask_to_stop(StopKind::kRequeue, *task_.requests.requeued_by);
  }

  void end_unless_a_card_failed(Ending ending) {
    if (!traits_.has_cards || !could_be_a_cards_doing(ending.outcome.state)) return end(std::move(ending));
    // Even if this task will not run again, the next one should not get a card that has just failed.
    effects_.emplace_back(effect::PollCards());
    if (!may_run_again_after_fault()) return end(std::move(ending));
    task_.phase = Phase::kAwaitingPoll;
    task_.fault.clear();
    task_.failure = std::move(ending);
    task_.failed_at = now_.instant;
    task_.deadline = now_.instant + kLongestWaitForPoll;
  }

  void end(Ending ending) {
    const bool owner_cancelled =
        ending.outcome.state == JobState::kCancelled && task_.requests.cancelled_by == traits_.owner;
    effects_.emplace_back(
        effect::RecordAttempt{.ending = std::move(ending), .owner_knows = traits_.is_attached || owner_cancelled});
    if (holds_grant(task_.phase)) effects_.emplace_back(effect::RemoveFiles());
    task_ = {.phase = Phase::kEnded, .attempt = task_.attempt};
  }

  // This is the only way from one attempt to the next.
  void wait_again(Ending ending) {
    if (ending.outcome.state != JobState::kPreempted) ending.outcome.state = JobState::kRequeued;
    effects_.emplace_back(effect::RecordAttempt{.ending = std::move(ending)});
    effects_.emplace_back(effect::RemoveFiles());
    task_ = {.phase = Phase::kWaiting, .attempt = task_.attempt + 1};
  }

  TaskState task_;
  TaskTraits traits_;
  Now now_;
  std::vector<Effect> effects_;
  Refusal refusal_ = Refusal::kNone;
};

}  // namespace

bool holds_grant(Phase phase) {
  return phase == Phase::kPlaced || phase == Phase::kRunning || phase == Phase::kSweeping ||
         phase == Phase::kAwaitingPoll;
}

const effect::RecordAttempt* Transition::record() const {
  for (const Effect& each : effects) {
    if (const auto* const found = std::get_if<effect::RecordAttempt>(&each)) return found;
  }
  return nullptr;
}

Transition step(TaskState state, const Event& event, const TaskTraits& traits, Now now) {
  Step builder(std::move(state), traits, now);
  std::visit([&](const auto& happened) { builder.on(happened); }, event);
  return std::move(builder).result();
}

}  // namespace berth::lifecycle
