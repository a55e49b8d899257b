#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace berth {

// Whose jobs go first on one machine, and how much each user may have.

// When a job runs on cards that are only lent to it.
enum class Preemptible : std::uint8_t {
  kNever,
  kAlways,
  kPastGpuLimit,  // A task that its owner's max_gpus would keep waiting starts as a preemptible one.
};

struct UserPolicy {
  std::int32_t priority = 0;  // Users of a higher one always go first.
  std::uint32_t share = 1;    // Among equals, each gets GPU time in this proportion.
  // Of what runs at once.
  std::optional<std::uint32_t> max_gpus;
  std::optional<std::uint32_t> max_jobs;
  std::optional<Seconds> max_time;
  std::optional<Seconds> default_time;
  Preemptible preemptible = Preemptible::kNever;  // For jobs that do not say.
};

struct Policy {
  Seconds half_life = std::chrono::days(7);  // Of past use.
  // A job that has been next in its owner's line for this long goes ahead of everyone.
  Seconds patience = std::chrono::hours(24);
  // A job without a time limit does not start on a card that is reserved from less than this far ahead.
  Seconds reservation_lead = std::chrono::hours(24);
  UserPolicy usual;
  std::map<std::string, UserPolicy, std::less<>> users;

  [[nodiscard]] const UserPolicy& of(std::string_view user) const {
    const auto found = users.find(user);
    return found == users.end() ? usual : found->second;
  }
};

}  // namespace berth
