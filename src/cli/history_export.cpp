#include "cli/history_faults.h"
#include "cli/history_query.h"
#include "cli/verb.h"
#include "health/fault_index.h"
#include "output/record_json.h"

namespace berth::cli {
namespace {

Result<int> export_records(const Arguments& arguments) {
  const HistorySearch search = TRY(prepare_search(arguments));
  std::string lines;
  if (arguments.has("faults")) {
    for (const views::HeldFault& each : TRY(find_faults(search, std::nullopt)))
      lines += output::fault_to_json(each.fault) + "\n";
    TRY(print(lines));
    return search.up_to_date ? 0 : 1;
  }
  const health::FaultIndex faults = TRY(health::FaultIndex::read(*search.store));
  Result<int> printed = 0;
  TRY(search.store->find(search.query, [&](Record record) {
    if (!printed || !search.admits(record)) return;
    record.faults = faults.of(record);
    lines += output::record_to_json(record) + "\n";
    if (lines.size() > 64 * kKiB) printed = print(std::exchange(lines, {}));
  }));
  TRY(printed);
  TRY(print(lines));
  return search.up_to_date ? 0 : 1;
}

}  // namespace

Verb history_export_verb() {
  return {.usage = "[OPTIONS] [JOB]",
          .details = "Every record that matches is written, oldest first.\n\n  berth history export > history.jsonl\n",
          .options = history_filters() +
                     Options{{"faults", 0, "", "write the cards' faults instead, also those that befell no job"},
                             {"all", 'a'},
                             {"json"}},  // The last two are always so.
          .most_operands = 1,
          .run = export_records};
}

}  // namespace berth::cli
