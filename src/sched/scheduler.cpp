#include "sched/scheduler.h"

#include <algorithm>
#include <optional>

namespace berth::sched {
namespace {

// Takes from `free` as much of the request as is there. Returns the cards if that was all of it.
std::optional<std::vector<std::size_t>> take(const Resources& request, const Node& node, Free& free) {
  std::vector<std::size_t> cards;
  for (std::size_t i = 0; i < node.cards.size() && cards.size() < request.gpus; ++i) {
    if (!free.cards[i] || !suits(node.cards[i], request)) continue;
    free.cards[i] = false;
    cards.push_back(i);
  }
  const bool enough =
      cards.size() == request.gpus && request.counted_cpus() <= free.cpus && request.memory <= free.memory;
  free.cpus -= std::min(free.cpus, request.counted_cpus());
  free.memory -= std::min(free.memory, request.memory);
  if (!enough) return std::nullopt;
  return cards;
}

}  // namespace

void Scheduler::set_ready(JobNumber job, const Resources& resources, std::uint32_t tasks) {
  if (tasks > 0) {
    lines_[resources][job] = tasks;
  } else if (const auto line = lines_.find(resources); line != lines_.end()) {
    line->second.erase(job);
    if (line->second.empty()) lines_.erase(line);
  }
}

std::vector<Start> Scheduler::pass(const Node& node, Free free) const {
  struct Front {
    const Resources* request;
    Line::const_iterator job;
    Line::const_iterator end;
  };
  const auto later = [](const Front& a, const Front& b) { return a.job->first > b.job->first; };
  std::vector<Front> fronts;
  fronts.reserve(lines_.size());
  for (const auto& [request, line] : lines_)
    fronts.push_back({.request = &request, .job = line.begin(), .end = line.end()});
  std::ranges::make_heap(fronts, later);

  std::vector<Start> starts;
  // Every job counts a card or a CPU.
  while (!fronts.empty() && (free.cpus > 0 || std::ranges::count(free.cards, true) > 0)) {
    std::ranges::pop_heap(fronts, later);
    Front& front = fronts.back();
    // A job whose cards have gone waits for them to come back, and holds nobody up meanwhile.
    bool blocked = !fits(*front.request, node, "");
    for (std::uint32_t task = 0; task < front.job->second && !blocked; ++task) {
      std::optional<std::vector<std::size_t>> cards = take(*front.request, node, free);
      blocked = !cards;
      if (cards) starts.push_back({.job = front.job->first, .cards = std::move(*cards)});
    }
    if (blocked || ++front.job == front.end) {
      fronts.pop_back();
    } else {
      std::ranges::push_heap(fronts, later);
    }
  }
  return starts;
}

bool Scheduler::is_first_in_line(JobNumber job, const Resources& resources) const {
  const auto line = lines_.find(resources);
  return line == lines_.end() || line->second.begin()->first >= job;
}

}  // namespace berth::sched
