#include <algorithm>

#include "cli/history_faults.h"
#include "cli/history_query.h"
#include "cli/verb.h"
#include "health/fault_index.h"
#include "output/record_csv.h"
#include "output/record_json.h"
#include "output/report_json.h"
#include "sys/host.h"
#include "sys/terminal.h"
#include "views/tables.h"

namespace berth::cli {
namespace {

constexpr std::size_t kUsualRows = 50;

std::string render(const std::vector<Record>& records, const HistorySearch& search, const Arguments& arguments) {
  Strings parts;
  if (arguments.has("json")) {
    for (const Record& record : records) parts.push_back(output::record_to_json(record));
    return output::json_array(parts) + "\n";
  }
  if (arguments.has("csv")) {
    for (const Record& record : records) parts.push_back(output::record_to_csv(record));
    return output::csv_heading() + join(parts, "");
  }
  const auto is_the_job = [&](const Record& record) { return search.run || record.job == arguments.operands[0]; };
  if (arguments.operands.empty() || !std::ranges::all_of(records, is_the_job))
    return views::history_table(records, sys::now()).render(colour_wanted());
  for (const Record& record : records) parts.push_back(views::record_details(record, colour_wanted()));
  return join(parts, "\n");
}

Result<int> list_faults(const HistorySearch& search, const Arguments& arguments, bool limited) {
  std::vector<views::HeldFault> faults =
      TRY(find_faults(search, limited ? std::optional(kUsualRows + 1) : std::nullopt));
  const bool cut_short = limited && faults.size() > kUsualRows;
  if (cut_short) faults.erase(faults.begin());
  Strings items;
  for (const views::HeldFault& each : faults) items.push_back(output::fault_to_json(each.fault, &each.jobs));
  TRY(print(arguments.has("json") ? output::json_array(items) + "\n"
                                  : views::fault_table(faults).render(colour_wanted())));
  if (cut_short) sys::tell(fmt::format("these are the latest {}; --all shows the rest", kUsualRows));
  return search.up_to_date ? 0 : 1;
}

Result<int> history(const Arguments& arguments) {
  if (arguments.has("csv") && (arguments.has("json") || arguments.has("faults")))
    return bad_input("--csv goes with neither --json nor --faults");
  HistorySearch search = TRY(prepare_search(arguments));
  const bool limited = !arguments.has("all") && !arguments.has("csv") && arguments.operands.empty();
  if (arguments.has("faults")) return list_faults(search, arguments, limited);
  if (limited) search.query.latest = kUsualRows + 1;  // One more shows whether there are more.
  std::vector<Record> records = TRY(history::find_all(*search.store, search.query));
  std::erase_if(records, [&](const Record& record) { return !search.admits(record); });
  const bool cut_short = limited && records.size() > kUsualRows;
  if (cut_short) records.erase(records.begin());
  records = join_nodes(std::move(records));
  TRY(health::add_faults(*search.store, records));
  TRY(print(render(records, search, arguments)));
  if (cut_short) sys::tell(fmt::format("these are the latest {}; --all shows the rest", kUsualRows));
  if (records.empty() && !arguments.operands.empty()) {
    sys::tell({.message = fmt::format("history has no job {}", arguments.operands[0]),
               .help = "a job that is still waiting is in `berth queue`"});
  }
  if (records.empty()) search.explain_emptiness();
  return search.up_to_date ? 0 : 1;
}

}  // namespace

Verb history_verb() {
  return {.usage = "[OPTIONS] [JOB]",
          .details = R"(There are also `berth history export`, `import`, `sync` and `prune`.

  berth history 12
  berth history --gpu GPU-9192cec0 --failed --since 30d
  berth history --faults --host gpu07
)",
          .options = history_filters() +
                     Options{{"all", 'a', "", "every match, and not only the latest 50"},
                             {"faults", 0, "", "list the cards' faults, each with its job, instead of the jobs"},
                             {"csv", 0, "", "print every match as CSV"},
                             kJsonOption},
          .most_operands = 1,
          .run = history};
}

}  // namespace berth::cli
