// What can happen to a task of the local queue, and what the daemon may have to do about it. See lifecycle/task.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "base/codec.h"
#include "lifecycle/ending.h"
#include "model/job.h"

namespace berth::lifecycle {

// Who has asked a running task to stop. Its attempt file holds the same, so that a later daemon knows it too.
struct StopRequests {
  std::optional<std::string> cancelled_by;
  std::optional<std::string> requeued_by;
  // The queue itself asks these, and each holds the reason that the record is to give.
  std::optional<std::string> preempted;
  std::optional<std::string> over_share;

  [[nodiscard]] bool any() const { return cancelled_by || requeued_by || preempted || over_share; }
};

namespace event {

struct Submitted {
  bool is_held = false;
};
struct Held {};
struct Released {};
struct Cancelled {
  std::string user;
};
// A waiting task can never run: a dependency has failed, its attached command has gone, or its command is damaged.
struct Withdrawn {
  Outcome outcome;
};
// The scheduler has given the task its cards.
struct Placed {};
// The placement has been committed, and the task has been handed to a supervisor.
struct Started {};
struct RequeueRequested {
  std::string user;
};
// The task's lent cards are needed.
struct Preempted {
  std::string reason;
};
// The task has stayed above its share of a card, and shares are enforced.
struct ShareExceeded {
  std::string reason;
};
// The supervisor has seen the task's last process go. It also enforces the time limit, since that must hold while the
// daemon is down, so a task that reaches its limit ends here with the state TIMEOUT.
struct Ended {
  Ending ending;
};
// The supervisor has let go of the task without an ending, either because it died or because it could not start it.
struct SupervisorLost {
  bool had_started = false;  // Something of the user's may have run.
  std::string obstacle;      // What kept the supervisor from starting the task, if it has said so.
};
// Nothing is left that could tell how the task ended, as after a reboot.
struct Vanished {
  std::string reason;
};
// One of the task's cards has had a fault, which is given in words.
struct CardFailed {
  std::string fault;
};
// A poll that began after the task failed has found nothing wrong with its cards.
struct CardsFoundSound {};
struct DeadlinePassed {};
// The daemon has loaded the task from queue.db, at its start or after a commit that failed.
struct DaemonRestarted {
  StopRequests requests;
  std::string fault;  // The fault for which one of the task's cards is drained, or empty.
};

}  // namespace event

using Event = std::variant<event::Submitted, event::Held, event::Released, event::Cancelled, event::Withdrawn,
                           event::Placed, event::Started, event::RequeueRequested, event::Preempted,
                           event::ShareExceeded, event::Ended, event::SupervisorLost, event::Vanished,
                           event::CardFailed, event::CardsFoundSound, event::DeadlinePassed, event::DaemonRestarted>;

enum class StopKind : std::uint8_t { kCancel, kRequeue, kPreempt, kOverShare };

namespace effect {

// These are carried out at once. Each is safe to repeat, and none depends on a commit.

// Write the request in the attempt file, and wake the supervisor. If that fails, the transition does not happen.
struct AskToStop {
  StopKind kind = StopKind::kCancel;
  std::string words;  // Who asks or, if that is the queue, why.
};
// Have a new supervisor kill what the dead one left. It reports Ended when the last process has gone.
struct Sweep {};
struct PollCards {};
// Place no task for a moment, since the next start may fail in the same way.
struct BackOff {
  std::string obstacle;
};

// This becomes part of the next commit.

struct RecordAttempt {
  Ending ending;
  bool owner_knows = false;  // If not, `berth wait` has yet to tell the owner of a failure.
  BERTH_FIELDS(ending.time, ending.outcome, owner_knows)

  [[nodiscard]] bool is_unseen_failure() const { return ending.outcome.state != JobState::kCompleted && !owner_knows; }
};

// These wait for the commit, and are dropped if it fails.

struct Launch {};
struct RemoveFiles {};

}  // namespace effect

using Effect = std::variant<effect::AskToStop, effect::Sweep, effect::PollCards, effect::BackOff, effect::RecordAttempt,
                            effect::Launch, effect::RemoveFiles>;

}  // namespace berth::lifecycle
