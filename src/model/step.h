// The numbered steps of one attempt of a job: what `srun`, or `berth run` inside a job, has started.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/codec.h"
#include "base/text.h"
#include "base/time.h"
#include "model/job.h"

namespace berth {

// Steps with higher numbers are not recorded.
constexpr std::uint32_t kMostSteps = 1000;

struct JobStep {
  std::uint32_t number = 0;
  std::string name;
  Outcome outcome;  // It has no reason.
  std::optional<Time> started;
  std::optional<Time> ended;
  std::optional<Strings> cards;  // Their UUIDs. It is unset if nobody saw which cards the step had.

  [[nodiscard]] bool has_failed() const { return outcome.state == JobState::kFailed; }
};

// Most readers of history never look at steps, so they stay in their stored form until somebody does. That has a line
// for each step, with tabs between its number, state, exit code, signal, start, end, cards and name. Times are Unix
// seconds, cards have commas between them, and "-" is unknown.
class StepList {
 public:
  StepList() = default;
  // Several accounts of one step are merged: it has the cards of all, and the outcome of the one that knows the most.
  explicit StepList(const std::vector<JobStep>& steps);
  // Lines that are not a step's are passed over.
  static StepList from_text(std::string text);

  [[nodiscard]] bool empty() const { return text_.empty(); }
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::vector<JobStep> all() const;

  // For another account of the same node.
  void merge(const StepList& other);
  // For another node of the job. A step's cards are known only if they are known on each of its nodes.
  void join(const StepList& other);

  bool operator==(const StepList&) const = default;
  BERTH_FIELDS(text_)

 private:
  std::string text_;
};

// "12.3" or "12_1.3", as the job's id and the step's number.
std::optional<std::pair<std::string, std::uint32_t>> parse_step_id(std::string_view text);

}  // namespace berth
