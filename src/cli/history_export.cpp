#include "cli/history_query.h"
#include "cli/verb.h"
#include "formats/record_json.h"

namespace berth::cli {
namespace {

Result<int> export_records(const Arguments& arguments) {
  const HistorySearch search = TRY(prepare_search(arguments));
  std::string lines;
  Result<int> printed = 0;
  TRY(search.store->find(search.query, [&](const Record& record) {
    if (!printed) return;
    lines += formats::record_to_json(record) + "\n";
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
          .options = history_filters() + Options{{"all", 'a'}, {"json"}},  // Both are always so.
          .most_operands = 1,
          .run = export_records};
}

}  // namespace berth::cli
