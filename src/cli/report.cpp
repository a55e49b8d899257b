#include "views/report/report.h"

#include <unistd.h>

#include "cli/history_query.h"
#include "cli/verb.h"
#include "health/suspects.h"
#include "model/record_join.h"
#include "sys/host.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

// A browser takes several seconds over more.
constexpr std::size_t kMostReported = 300'000;

Result<int> report(const Arguments& arguments) {
  HistorySearch search = TRY(prepare_search(arguments));
  history::Query& query = search.query;
  const health::FaultIndex faults = TRY(health::FaultIndex::read(*search.store, query.since, query.until));
  const Suspects suspects =
      TRY(health::find_suspects(*search.store, {.since = query.since, .until = query.until}, faults));
  query.latest = kMostReported;
  query.use = history::Query::Use::kAny;
  std::vector<Record> records = TRY(history::find_all(*search.store, query));

  Strings filters;
  for (const GivenOption& option : arguments.options) {
    if (!is_among(option.name, "out engine")) filters.push_back(fmt::format("--{} {}", option.name, option.value));
  }
  std::string scope = filters.empty() ? "All of history." : fmt::format("The jobs of {}.", trim(join(filters, " ")));
  if (records.size() >= kMostReported) {
    scope = fmt::format("Only the latest {} records are drawn; --since and --until choose others.", kMostReported);
    sys::tell(scope);
  }
  const Time now = sys::now();
  views::Report page;
  for (const Record& record : join_nodes(std::move(records))) page.add(record, now);
  const std::string path = arguments.last("out").value_or(::isatty(STDOUT_FILENO) == 1 ? "berth-report.html" : "-");
  TRY(deliver(std::move(page).render(faults.all(), suspects, scope, now), path));
  if (path != "-") sys::tell("wrote " + path);
  return search.up_to_date ? 0 : 1;
}

}  // namespace

Verb report_verb() {
  return {
      .usage = "[OPTIONS]",
      .details =
          R"(The page has a timeline with a lane for each card, the use per user, and the suspects. It needs no network.
The suspects are judged from everyone's jobs between --since and --until, whatever the other filters.

  berth report --since 30d --out month.html
)",
      .options =
          Options{{"out", 'o', "FILE", "where it goes (default standard output, or on a terminal berth-report.html)"}} +
          history_filters(),
      .most_operands = 0,
      .run = report};
}

}  // namespace berth::cli
