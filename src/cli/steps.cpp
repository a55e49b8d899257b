#include "cli/steps.h"

#include <algorithm>
#include <memory>

#include "engines/history.h"
#include "engines/registry.h"
#include "health/fault_index.h"
#include "model/record_join.h"
#include "views/tables.h"

namespace berth::cli {
namespace {

std::string cards_in_words(const Record& step) {
  return step.has_caveat(Caveat::Kind::kUnknownCard) ? "cards that are unknown" : name_cards(step.gpus);
}

}  // namespace

Result<std::vector<Record>> records_of_step(history::Store& store, const history::Query& query, std::uint32_t number) {
  std::vector<Record> attempts = TRY(history::find_all(store, query));
  for (const engines::EngineEntry& entry : engines::registry()) {
    if (entry.completion.add_steps != nullptr) entry.completion.add_steps(attempts);
  }
  std::vector<Record> found;
  for (const Record& attempt : join_nodes(std::move(attempts))) {
    for (const JobStep& step : attempt.steps_to_show()) {
      if (step.number == number) found.push_back(attempt.of_step(step));
    }
  }
  TRY(health::add_faults(store, found));
  return found;
}

Error no_such_step(const std::string& id) {
  return {.message = fmt::format("history has no step {}", id),
          .help = fmt::format("`berth history {}` lists that job's steps", cut(id, '.').first)};
}

Result<Explanation> explain_step(engines::Engine& engine, const std::string& job, std::uint32_t number) {
  using Verdict = Explanation::Verdict;
  TRY(engine.flush_history());
  const std::unique_ptr<history::Store> store = TRY(engines::history_to_read(TRY(queue::Home::locate())));
  std::vector<Record> attempts = TRY(records_of_step(*store, {.job = job}, number));
  std::erase_if(attempts, [&](const Record& each) { return each.engine != engine.name(); });
  if (attempts.empty()) return Failure(no_such_step(fmt::format("{}.{}", job, number)));
  const Record& step = attempts.back();
  const JobState state = step.outcome.state;
  Explanation answer{.verdict = Verdict::kFailed,
                     .summary = fmt::format("step {} is {}", step.job, describe(step.outcome)),
                     .notes = views::faults_in_words(step)};
  if (state == JobState::kUnknown) answer.verdict = Verdict::kCannotTell;
  if (state == JobState::kRunning) answer.verdict = Verdict::kRunning;
  if (state == JobState::kCompleted) answer.verdict = Verdict::kCompleted;
  answer.notes.push_back("it had " + cards_in_words(step));
  if (answer.verdict != Verdict::kFailed) return answer;
  answer.help = std::ranges::any_of(step.faults, &Fault::breaks_jobs)
                    ? "the card is at fault, so run it again"
                    : fmt::format("`berth logs {}` has the job's output, and `berth suspects` judges its cards", job);
  return answer;
}

Strings failed_steps_of(const Record& job) {
  constexpr std::size_t kMostNamed = 5;
  Strings sentences;
  for (const JobStep& step : job.steps.all()) {
    if (!step.has_failed() || sentences.size() == kMostNamed) continue;
    const Record part = job.of_step(step);
    sentences.push_back(fmt::format("its step {} on {} is {}", part.job, cards_in_words(part), describe(part.outcome)));
  }
  return sentences;
}

}  // namespace berth::cli
