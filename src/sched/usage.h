#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/time.h"

namespace berth::sched {

// The GPU time that each user has had, with the past counting less and less.

using UserId = std::uint32_t;

class Usage {
 public:
  explicit Usage(Seconds half_life) : half_life_(static_cast<double>(std::max(half_life, Seconds(1)).count())) {}

  void charge(UserId user, double rate, Time from, Time to);
  // In card-seconds.
  [[nodiscard]] double of(UserId user, Time now) const;
  // What a span of that length counts for at its end.
  [[nodiscard]] double worth(Seconds span) const;

  // A line for each user: the id, the card-seconds, and when that was so.
  [[nodiscard]] std::string to_text() const;
  void read(std::string_view text);

 private:
  struct Account {
    double amount = 0;
    Time at;
  };

  [[nodiscard]] double decay(Seconds span) const;

  double half_life_;
  std::map<UserId, Account> accounts_;
};

}  // namespace berth::sched
