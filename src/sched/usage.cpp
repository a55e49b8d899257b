#include "sched/usage.h"

#include <cmath>
#include <numbers>
#include <vector>

#include "base/text.h"

namespace berth::sched {

// The clock can be set back.
double Usage::decay(Seconds span) const {
  return std::exp2(-static_cast<double>(std::max(span, Seconds(0)).count()) / half_life_);
}

double Usage::worth(Seconds span) const { return half_life_ / std::numbers::ln2 * (1 - decay(span)); }

void Usage::charge(UserId user, double rate, Time from, Time to) {
  const Time latest = std::max(to, accounts_[user].at);
  accounts_[user] = {.amount = of(user, latest) + (rate * worth(to - from) * decay(latest - to)), .at = latest};
}

double Usage::of(UserId user, Time now) const {
  const auto found = accounts_.find(user);
  return found == accounts_.end() ? 0 : found->second.amount * decay(now - found->second.at);
}

std::string Usage::to_text() const {
  std::string text;
  for (const auto& [user, account] : accounts_)
    text += fmt::format("{} {:.3f} {}\n", user, account.amount, account.at.time_since_epoch().count());
  return text;
}

void Usage::read(std::string_view text) {
  accounts_.clear();
  for (const std::string_view line : split(text, '\n')) {
    std::vector<std::string_view> fields = words(line);
    if (fields.size() < 3) continue;
    accounts_[to_number<UserId>(fields[0]).value_or(0)] = {
        .amount = take_decimal(fields[1]).value_or(0),
        .at = Time(Seconds(to_number<std::int64_t>(fields[2]).value_or(0)))};
  }
}

}  // namespace berth::sched
