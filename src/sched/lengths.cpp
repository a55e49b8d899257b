#include "sched/lengths.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <vector>

#include "base/text.h"

namespace berth::sched {
namespace {

constexpr std::size_t kRemembered = 5;

}  // namespace

void Lengths::add(Kind kind, Time started, Seconds ran) {
  Past& past = past_[kind];
  past.last_start = std::max(past.last_start, started);
  past.lengths.push_back(std::max(ran, Seconds(1)));
  if (past.lengths.size() > kRemembered) past.lengths.pop_front();
}

std::optional<Seconds> Lengths::guess(Kind kind) const {
  const auto found = past_.find(kind);
  if (found == past_.end()) return std::nullopt;
  const std::deque<Seconds>& lengths = found->second.lengths;
  return std::reduce(lengths.begin(), lengths.end()) / std::ssize(lengths);
}

Time Lengths::last_start(Kind kind) const {
  const auto found = past_.find(kind);
  return found == past_.end() ? Time() : found->second.last_start;
}

std::string Lengths::to_text() const {
  std::string text;
  for (const auto& [kind, past] : past_) {
    text += fmt::format("{} {} {}", kind.first, kind.second, past.last_start.time_since_epoch().count());
    for (const Seconds length : past.lengths) text += fmt::format(" {}", length.count());
    text += '\n';
  }
  return text;
}

void Lengths::read(std::string_view text) {
  past_.clear();
  for (const std::string_view line : split(text, '\n')) {
    std::vector<std::uint32_t> numbers;
    for (const std::string_view field : words(line)) numbers.push_back(to_number<std::uint32_t>(field).value_or(0));
    for (const std::uint32_t length : numbers | std::views::drop(3))
      add({numbers[0], numbers[1]}, Time(Seconds(numbers[2])), Seconds(length));
  }
}

}  // namespace berth::sched
