// How long each user's last jobs ran. The scheduler guesses from that how long their next ones will.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/time.h"
#include "sched/usage.h"

namespace berth::sched {

class Lengths {
 public:
  // Jobs are alike if they have one owner and the same number of cards.
  using Kind = std::pair<UserId, std::uint32_t>;

  void add(Kind kind, Time started, Seconds ran);
  // The mean of the last five, if there has been one.
  [[nodiscard]] std::optional<Seconds> guess(Kind kind) const;
  // The latest start among the jobs of this kind that have ended.
  [[nodiscard]] Time last_start(Kind kind) const;

  // A line for each kind: the user's id, the cards, the last start, and the lengths in seconds.
  [[nodiscard]] std::string to_text() const;
  void read(std::string_view text);

 private:
  struct Past {
    Time last_start;
    std::deque<Seconds> lengths;
  };

  std::map<Kind, Past> past_;
};

}  // namespace berth::sched
