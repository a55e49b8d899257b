#include "model/step.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace berth {
namespace {

constexpr std::size_t kLongestStepName = 100;

template <class Number>
std::string number_or_unknown(std::optional<Number> number) {
  return number ? std::to_string(*number) : "-";
}

std::string stamp_of(std::optional<Time> time) { return time ? std::to_string(time->time_since_epoch().count()) : "-"; }

std::optional<Time> time_of_field(std::string_view field) {
  const std::optional<std::uint32_t> seconds = to_number<std::uint32_t>(field);
  return seconds ? std::optional(Time(Seconds(*seconds))) : std::nullopt;
}

std::string line_of_step(const JobStep& step) {
  const Outcome& outcome = step.outcome;
  return fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", step.number, to_string(outcome.state),
                     number_or_unknown(outcome.exit_code), number_or_unknown(outcome.signal), stamp_of(step.started),
                     stamp_of(step.ended), step.cards ? printable(join(*step.cards, ",")) : "-",
                     shorten(printable(step.name), kLongestStepName));
}

std::optional<JobStep> step_of_line(std::string_view line) {
  const std::vector<std::string_view> fields = split(line, '\t');
  const std::optional<std::uint32_t> number = fields.size() < 8 ? std::nullopt : to_number<std::uint32_t>(fields[0]);
  if (!number) return std::nullopt;
  JobStep step{.number = *number,
               .name = std::string(fields[7]),
               .outcome = {.state = parse_job_state(fields[1]).value_or(JobState::kUnknown),
                           .exit_code = to_number<int>(fields[2]),
                           .signal = to_number<int>(fields[3])},
               .started = time_of_field(fields[4]),
               .ended = time_of_field(fields[5])};
  if (fields[6] == "-") return step;
  Strings& cards = step.cards.emplace();
  for (const std::string_view uuid : split(fields[6], ',')) {
    if (!uuid.empty()) cards.emplace_back(uuid);
  }
  return step;
}

// The result does not depend on which of the two came first.
void merge_step(JobStep& kept, const JobStep& other) {
  const auto knowledge = [](const JobStep& step) {
    const Outcome& outcome = step.outcome;
    const bool is_known = outcome.state != JobState::kUnknown;
    return std::tuple(is_known && has_ended(outcome.state), is_known, step.ended, outcome.state, outcome.exit_code,
                      outcome.signal);
  };
  if (knowledge(other) > knowledge(kept)) std::tie(kept.outcome, kept.ended) = std::tie(other.outcome, other.ended);
  kept.name = std::max(kept.name, other.name);
  if (other.started) kept.started = std::min(*other.started, kept.started.value_or(Time::max()));
  if (!other.cards) return;
  Strings cards = kept.cards.value_or(Strings());
  append(cards, *other.cards);
  std::ranges::sort(cards);
  cards.erase(std::ranges::unique(cards).begin(), cards.end());
  kept.cards = std::move(cards);
}

}  // namespace

StepList::StepList(const std::vector<JobStep>& steps) {
  std::map<std::uint32_t, JobStep> by_number;
  for (const JobStep& step : steps) {
    if (step.number < kMostSteps) merge_step(by_number.try_emplace(step.number, step).first->second, step);
  }
  for (const auto& [number, step] : by_number) text_ += line_of_step(step);
}

StepList StepList::from_text(std::string text) {
  StepList steps;
  steps.text_ = std::move(text);
  return steps;
}

std::vector<JobStep> StepList::all() const {
  std::vector<JobStep> steps;
  if (empty()) return steps;
  for (const std::string_view line : split(text_, '\n')) {
    if (std::optional<JobStep> step = step_of_line(line)) steps.push_back(*std::move(step));
  }
  return steps;
}

void StepList::merge(const StepList& other) {
  if (!other.empty() && other != *this) *this = StepList(from_text(text_ + other.text_).all());
}

void StepList::join(const StepList& other) {
  std::vector<JobStep> steps = from_text(text_ + other.text_).all();
  std::set<std::uint32_t> unseen;
  for (const JobStep& step : steps) {
    if (!step.cards) unseen.insert(step.number);
  }
  for (JobStep& step : steps) {
    if (unseen.contains(step.number)) step.cards.reset();
  }
  *this = StepList(steps);
}

std::optional<std::pair<std::string, std::uint32_t>> parse_step_id(std::string_view text) {
  const auto [job, step] = cut(text, '.');
  const std::optional<std::uint32_t> number = to_number<std::uint32_t>(step);
  if (!number || !parse_job_id(job)) return std::nullopt;
  return std::pair(std::string(job), *number);
}

}  // namespace berth
