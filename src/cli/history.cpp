#include <algorithm>
#include <functional>

#include "cli/history_faults.h"
#include "cli/history_query.h"
#include "cli/listing.h"
#include "cli/steps.h"
#include "cli/verb.h"
#include "health/fault_index.h"
#include "model/record_join.h"
#include "output/record_csv.h"
#include "output/record_json.h"
#include "output/report_json.h"
#include "sys/host.h"
#include "sys/terminal.h"
#include "views/tables.h"

namespace berth::cli {
namespace {

constexpr std::size_t kUsualRows = 50;

using RecordHandler = std::function<void(const Record&)>;

// Prints records as they come, in the form that the options ask for.
class RecordPrinter {
 public:
  RecordPrinter(const HistorySearch& search, const Arguments& arguments)
      : is_json_(arguments.has("json")), is_csv_(arguments.has("csv")), is_one_run_(search.run.has_value()) {
    if (is_csv_) text_.write(output::csv_heading());
    if (!is_json_ && !is_csv_ && !arguments.operands.empty()) job_in_detail_ = search.query.job;
  }

  void add(const Record& record) {
    if (is_json_) return items_.add(output::record_to_json(record));
    if (is_csv_) return text_.write(output::record_to_csv(record));
    if (job_in_detail_ && (is_one_run_ || record.job == *job_in_detail_)) return attempts_.push_back(record);
    // The id has turned out to stand for several jobs, such as the tasks of an array.
    job_in_detail_.reset();
    for (const Record& earlier : std::exchange(attempts_, {})) views::add_row(rows_.table(), earlier, now_);
    views::add_row(rows_.table(), record, now_);
  }

  Result<> finish() {
    if (is_json_) return items_.finish();
    if (!is_csv_ && !job_in_detail_) return rows_.finish();
    Strings details;
    for (const Record& record : attempts_) details.push_back(views::record_details(record, colour_wanted()));
    text_.write(join(details, "\n"));
    return text_.finish();
  }

 private:
  bool is_json_;
  bool is_csv_;
  bool is_one_run_;
  Time now_ = sys::now();
  std::optional<std::string> job_in_detail_;
  std::vector<Record> attempts_;  // Those of that job.
  JsonListing items_;
  TableListing rows_{views::history_table({}, now_)};
  sys::BufferedOutput text_;
};

// Returns whether there are more.
Result<bool> find_latest(const HistorySearch& search, const RecordHandler& each) {
  history::Query query = search.query;
  query.latest = kUsualRows + 1;  // One more shows whether there are more.
  std::vector<Record> records = TRY(history::find_all(*search.store, query));
  const bool cut_short = records.size() > kUsualRows;
  if (cut_short) records.erase(records.begin());
  records = join_nodes(std::move(records));
  TRY(health::add_faults(*search.store, records));
  std::ranges::for_each(records, each);
  return cut_short;
}

// It reads the records twice, and so never holds them all.
Result<> find_every(const HistorySearch& search, const RecordHandler& each) {
  std::optional<health::FaultIndex> faults;
  NodeJoiner joiner([&](Record record) {
    if (faults) record.faults = faults->of(record);
    each(record);
  });
  history::Query keys = search.query;
  keys.in_brief = true;
  std::optional<Time> oldest;
  TRY(search.store->find(keys, [&](const Record& record) {
    joiner.expect(record);
    if (!oldest) oldest = record.moment();
  }));
  if (!oldest) return {};
  faults = TRY(health::FaultIndex::read(*search.store, oldest));
  TRY(search.store->find(search.query, [&](const Record& record) {
    if (search.admits(record)) joiner.add(record);
  }));
  joiner.finish();
  return {};
}

// Each attempt that had the step gives a record of it.
Result<int> show_step(Arguments arguments, const std::string& job, std::uint32_t number) {
  const std::string id = std::exchange(arguments.operands[0], job);
  HistorySearch search = TRY(prepare_search(arguments));
  std::vector<Record> records = TRY(records_of_step(*search.store, search.query, number));
  search.query.job = records.empty() ? id : records.front().job;
  RecordPrinter printer(search, arguments);
  for (const Record& record : records) printer.add(record);
  TRY(printer.finish());
  if (records.empty()) {
    sys::tell(no_such_step(id));
    search.explain_emptiness();
  }
  return search.up_to_date ? 0 : 1;
}

Result<int> list_faults(const HistorySearch& search, const Arguments& arguments, bool limited) {
  std::vector<views::HeldFault> faults =
      TRY(find_faults(search, limited ? std::optional(kUsualRows + 1) : std::nullopt));
  const bool cut_short = limited && faults.size() > kUsualRows;
  if (cut_short) faults.erase(faults.begin());
  if (arguments.has("json")) {
    JsonListing items;
    for (const views::HeldFault& each : faults) items.add(output::fault_to_json(each.fault, &each.jobs));
    TRY(items.finish());
  } else {
    TRY(print(views::fault_table(faults).render(colour_wanted())));
  }
  if (cut_short) sys::tell(fmt::format("these are the latest {}; --all shows the rest", kUsualRows));
  return search.up_to_date ? 0 : 1;
}

Result<int> history(const Arguments& arguments) {
  if (arguments.has("csv") && (arguments.has("json") || arguments.has("faults")))
    return bad_input("--csv goes with neither --json nor --faults");
  if (const auto step = arguments.operands.empty() ? std::nullopt : parse_step_id(arguments.operands[0]);
      step && !arguments.has("faults"))
    return show_step(arguments, step->first, step->second);
  const HistorySearch search = TRY(prepare_search(arguments));
  const bool limited = !arguments.has("all") && !arguments.has("csv") && arguments.operands.empty();
  if (arguments.has("faults")) return list_faults(search, arguments, limited);
  RecordPrinter printer(search, arguments);
  bool has_found_any = false;
  const auto show = [&](const Record& record) {
    has_found_any = true;
    printer.add(record);
  };
  const bool cut_short = limited && TRY(find_latest(search, show));
  if (!limited) TRY(find_every(search, show));
  TRY(printer.finish());
  if (cut_short) sys::tell(fmt::format("these are the latest {}; --all shows the rest", kUsualRows));
  if (!has_found_any && !arguments.operands.empty()) {
    sys::tell({.message = fmt::format("history has no job {}", arguments.operands[0]),
               .help = "a job that is still waiting is in `berth queue`"});
  }
  if (!has_found_any) search.explain_emptiness();
  return search.up_to_date ? 0 : 1;
}

}  // namespace

Verb history_verb() {
  return {.usage = "[OPTIONS] [JOB[.STEP]]",
          .details = R"(There are also `berth history export`, `import`, `sync` and `prune`.

  berth history 12
  berth history --gpu GPU-9192cec0 --failed --since 30d
  berth history --faults --host gpu07
)",
          .options = history_filters() +
                     Options{{.name = "outside",
                              .help = "use of the cards outside the queue, in place of jobs",
                              .generation = 1}} +
                     Options{{"all", 'a', "", "every match, and not only the latest 50"},
                             {"faults", 0, "", "list the cards' faults, each with its job, instead of the jobs"},
                             {"csv", 0, "", "print every match as CSV"},
                             kJsonOption},
          .most_operands = 1,
          .run = history};
}

}  // namespace berth::cli
