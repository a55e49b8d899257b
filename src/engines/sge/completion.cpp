#include "engines/sge/completion.h"

#include "engines/sge/accounting.h"

namespace berth::engines::sge {
namespace {

Result<> complete_stored(history::Store& store, const history::Query& incomplete, const config::Settings& /*settings*/,
                         CompletionReport& report) {
  if (!has_accounting()) return {};
  Completion completion = complete(TRY(history::find_all(store, incomplete)));
  append(report.troubles, std::move(completion.troubles));
  report.completed += TRY(store.add(completion.records)).updated;
  return {};
}

std::vector<Record> complete_for_reading(const std::vector<Record>& ended) { return complete(ended).records; }

}  // namespace

RecordCompletion record_completion() {
  return {.complete_stored = complete_stored, .complete_for_reading = complete_for_reading};
}

}  // namespace berth::engines::sge
