#include "cli/history_faults.h"
#include "cli/history_query.h"
#include "cli/verb.h"
#include "health/fault_index.h"
#include "output/record_json.h"
#include "sys/buffered_output.h"

namespace berth::cli {
namespace {

Result<int> export_records(const Arguments& arguments) {
  HistorySearch search = TRY(prepare_search(arguments));
  sys::BufferedOutput lines;
  if (arguments.has("faults")) {
    for (const views::HeldFault& each : TRY(find_faults(search, std::nullopt)))
      lines.write(output::fault_to_json(each.fault) + "\n");
  } else {
    search.query.use = history::Query::Use::kAny;
    const health::FaultIndex faults = TRY(health::FaultIndex::read(*search.store));
    TRY(search.store->find(search.query, [&](Record record) {
      if (lines.has_failed() || !search.admits(record)) return;
      record.faults = faults.of(record);
      lines.write(output::record_to_json(record) + "\n");
    }));
  }
  TRY(lines.finish());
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
