#include "config/policy_settings.h"

#include "base/text.h"

namespace berth::config {
namespace {

Result<std::optional<std::uint32_t>> limit_in(const std::string& value) {
  if (lower(value) == "unlimited") return std::nullopt;
  if (const auto number = to_number<std::uint32_t>(value)) return number;
  return bad_input("{} is not a whole number, or \"unlimited\"", quote(value));
}

Result<Preemptible> preemptible_in(const std::string& value) {
  if (value == "false") return Preemptible::kNever;
  if (value == "true") return Preemptible::kAlways;
  if (value == "past_max_gpus") return Preemptible::kPastGpuLimit;
  return bad_input("{} is not true, false or \"past_max_gpus\"", quote(value));
}

}  // namespace

Result<> apply_user_setting(std::string_view key, const std::string& value, UserPolicy& policy) {
  if (key == "priority") {
    const auto number = to_number<std::int32_t>(value);
    if (!number) return bad_input("{} is not a whole number", quote(value));
    policy.priority = *number;
  } else if (key == "share") {
    policy.share = to_number<std::uint32_t>(value).value_or(0);
    if (policy.share == 0) return bad_input("{} is not a whole number of at least 1", quote(value));
  } else if (is_among(key, "max_gpus max_jobs")) {
    (key == "max_gpus" ? policy.max_gpus : policy.max_jobs) = TRY(limit_in(value));
  } else if (is_among(key, "max_time default_time")) {
    (key == "max_time" ? policy.max_time : policy.default_time) = TRY(parse_time_limit(value));
  } else if (key == "preemptible") {
    policy.preemptible = TRY(preemptible_in(value));
  } else {
    const auto guess = closest(key, words(kUserSettings));
    return bad_input("unknown setting").help(guess ? fmt::format("did you mean {}?", *guess) : "");
  }
  return {};
}

}  // namespace berth::config
