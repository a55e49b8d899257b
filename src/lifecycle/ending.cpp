#include "lifecycle/ending.h"

#include <utility>

#include <fmt/core.h>

namespace berth::lifecycle {
namespace {

constexpr std::string_view kCancelledBy = "cancelled by ";

}  // namespace

Outcome cancelled_by(std::string_view user) {
  return {.state = JobState::kCancelled, .reason = fmt::format("{}{}", kCancelledBy, user)};
}

Outcome requeued_by(std::string_view user) {
  return {.state = JobState::kRequeued, .reason = fmt::format("requeued by {}", user)};
}

Outcome preempted(std::string reason) { return {.state = JobState::kPreempted, .reason = std::move(reason)}; }

Outcome over_share(std::string reason) { return {.state = JobState::kOutOfMemory, .reason = std::move(reason)}; }

Outcome client_gone() { return {.state = JobState::kCancelled, .reason = "the command attached to it was stopped"}; }

std::optional<std::string> canceller_in(const Outcome& outcome) {
  if (!outcome.reason.starts_with(kCancelledBy)) return std::nullopt;
  return outcome.reason.substr(kCancelledBy.size());
}

}  // namespace berth::lifecycle
