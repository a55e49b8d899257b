#include "queue/daemon/explaining_ended.h"

#include <algorithm>
#include <string>

namespace berth::queue {
namespace {

// A job that fails in its first seconds ends before a poll could put an outsider in its record. The poll that its
// failure sets off still finds that outsider.
void add_outsiders(const State& state, const Record& record, Explanation& answer) {
  bool had_outsider = contains(record.note, kOutsideTheQueue);
  if (!had_outsider) {
    for (const Record& use : state.outside.seen_as_it_ended(record)) {
      answer.notes.push_back("just as it ended, " + describe_outside_use(use));
      had_outsider = true;
    }
  }
  if (!had_outsider || record.outcome.state != JobState::kFailed) return;
  answer.help =
      "if it ran out of GPU memory, the process outside the queue is the likely cause: run it again once that has gone";
  answer.is_help_final = true;
}

}  // namespace

Explanation explain_failure(const State& state, const Record& record) {
  Explanation answer{.verdict = Explanation::Verdict::kFailed,
                     .summary = fmt::format("job {} is {}", record.job, describe(record.outcome)),
                     .failed_job = record.job};
  if (!record.note.empty()) answer.notes.push_back(record.note);
  if (!record.gpus.empty()) answer.notes.push_back("it had " + name_cards(record.gpus));
  for (const Gpu& card : state.cards.node().cards) {
    if (!card.usable() && std::ranges::count(record.gpus, card.uuid, &Gpu::uuid) > 0)
      answer.notes.push_back(fmt::format("{} is now {}", name_cards({card}), to_string(card.health)));
  }
  if (record.outcome.state == JobState::kTimeout) answer.help = "raise --time";
  if (record.outcome.state == JobState::kOutOfMemory)
    answer.help = contains(record.outcome.reason, "--gpu-share")
                      ? "raise --gpu-share, or leave it out to have the whole card"
                      : "raise --mem; this is the host's memory, not the card's";
  add_outsiders(state, record, answer);
  return answer;
}

}  // namespace berth::queue
