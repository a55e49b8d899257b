// The state machine of one task of the local queue. It makes every decision about whether a task waits, runs, runs
// again or is over.
//
// An event goes in, and a new state and a list of effects come out. It sees no clock, file or process: the time is an
// argument, and a deadline is a value in the state. docs/architecture.md has the diagram.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "lifecycle/ending.h"
#include "lifecycle/events.h"

namespace berth::lifecycle {

using Instant = std::chrono::steady_clock::time_point;

// For how long a failed task keeps its cards while no poll has said whether a card was the cause.
constexpr Seconds kLongestWaitForPoll{30};

// The user in whose name a task is requeued when nobody asked for it.
constexpr const char* kQueueItself = "berth";

enum class Phase : std::uint8_t {
  kNew,
  kWaiting,
  kHeld,
  kPlaced,        // It has its cards, and is launched once that has been committed.
  kRunning,       // A supervisor is responsible for it.
  kSweeping,      // Its supervisor died, and another is killing what is left.
  kAwaitingPoll,  // It failed, and runs again if a card turns out to be the cause.
  kEnded,
};

// Whether a task in this phase holds a grant.
bool holds_grant(Phase phase);

struct TaskState {
  Phase phase = Phase::kNew;
  std::uint32_t attempt = 0;
  StopRequests requests;
  std::string fault;  // The card's fault for which it is being requeued, or empty.

  // These are set in the phase kAwaitingPoll.
  Ending failure;
  Instant failed_at;
  std::optional<Instant> deadline;  // The daemon feeds DeadlinePassed when this has come.
};

// What the machine needs to know of a task, which no event changes.
struct TaskTraits {
  std::string_view owner;
  bool is_attached = false;
  bool has_cards = false;
  bool may_requeue = true;
  std::uint32_t reruns_after_faults = 0;  // A card's fault requeues only an attempt whose number is below this.
};

struct Now {
  Time time;
  Instant instant;
};

// Why a request to requeue was not taken.
enum class Refusal : std::uint8_t { kNone, kCancelled, kJustEnded };

struct Transition {
  TaskState state;
  std::vector<Effect> effects;
  Refusal refusal = Refusal::kNone;

  // It is null if the transition ends no attempt.
  [[nodiscard]] const effect::RecordAttempt* record() const;
};

// An event that means nothing in the task's phase leaves the state as it is, with no effects.
Transition step(TaskState state, const Event& event, const TaskTraits& traits, Now now);

}  // namespace berth::lifecycle
