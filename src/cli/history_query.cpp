#include "cli/history_query.h"

#include <set>

#include "cli/job_names.h"
#include "engines/history.h"
#include "sys/host.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<> apply_filter(const GivenOption& option, history::Query& query) {
  const std::string_view name = option.name;
  if (name == "gpu") query.gpu = TRY(parse_gpu_selector(option.value));
  if (name == "user") query.user = option.value;
  if (name == "host") query.host = option.value;
  if (name == "name") query.name = option.value;
  if (name == "account") query.account = option.value;
  if (name == "partition") query.partition = option.value;
  if (name == "since") query.since = TRY(parse_moment(option.value, sys::now()));
  if (name == "until") query.until = TRY(parse_moment(option.value, sys::now()));
  if (name == "failed") std::ranges::copy(failure_states(), std::back_inserter(query.states));
  if (name == "outside") query.use = history::Query::Use::kOutside;
  if (name != "state") return {};
  for (const std::string_view state : split(option.value, ',')) query.states.push_back(TRY(parse_job_state(state)));
  return {};
}

// Only a UUID is one card for life.
Result<> check_cards(history::Store& store, const history::Query& query, const std::string& text) {
  if (!query.gpu) return {};
  std::set<std::string> uuids;
  const std::vector<Gpu> cards = TRY(store.cards(*query.gpu));
  for (const Gpu& card : cards) {
    if (!card.uuid.empty() && (query.host.empty() || card.host == query.host))
      uuids.insert(query.gpu->names_part(card) ? card.uuid : card.card_uuid());
  }
  if (uuids.size() < 2) return {};
  if (query.gpu->uuid_prefix.empty()) {
    sys::tell(fmt::format("{} has been {} different cards; a UUID picks one", quote(text), uuids.size()));
    return {};
  }
  return bad_input("{} is the start of {} cards' UUIDs, such as {} and {}", quote(text), uuids.size(), *uuids.begin(),
                   *uuids.rbegin())
      .help("give more of it");
}

}  // namespace

Options history_filters() {
  return {{"gpu", 0, "ID", "jobs that had this card: UUID or its start, PCI address, /dev/nvidiaN, [HOST:]INDEX"},
          {"user", 'u', "USER", "this user's jobs"},
          {"host", 0, "HOST", "jobs on this host"},
          {"name", 0, "NAME", "jobs of this name"},
          {.name = "account", .value = "NAME", .help = "jobs of this account", .generation = 1},
          {.name = "partition", .value = "NAME", .help = "jobs in this partition or queue", .generation = 1},
          {"since", 0, "TIME", "jobs that ran at or after: 2026-03-02, 2026-03-02T09:15, today, 2h, 7d"},
          {"until", 0, "TIME", "jobs that had started by then"},
          {"failed", 0, "", "jobs that failed, timed out, ran out of memory or were lost"},
          {"state", 0, "STATES", "jobs in these states, such as CANCELLED,TIMEOUT"},
          engine_option()};
}

Result<HistorySearch> prepare_search(const Arguments& arguments) {
  HistorySearch search;
  for (const GivenOption& option : arguments.options)
    TRY(in_context(fmt::format("--{}", option.name), apply_filter(option, search.query)));
  if (!arguments.operands.empty() && is_run_id(arguments.operands[0])) {
    const auto owner = TRY(engine_for(arguments));
    search.run = TRY(run_named(*owner, arguments.operands[0]));
    search.query.job = search.run->number;
  } else if (!arguments.operands.empty()) {
    search.query.job = arguments.operands[0];
    if (names_last_job(search.query.job))
      search.query.job = TRY(numbered(*TRY(engine_for(arguments)), search.query.job));
    const auto guess = closest(search.query.job, {"export", "import", "sync", "prune"});
    if (!is_digits(search.query.job.substr(0, 1))) {
      return bad_input("{} is not a job id", quote(search.query.job))
          .help(guess ? fmt::format("did you mean `berth history {}`?", *guess) : "");
    }
  }
  const auto engine = engine_for(arguments);
  const Result<> flushed = engine ? (*engine)->flush_history() : Failure(engine.error());
  const queue::Home home = TRY(queue::Home::locate());
  search.lacks_other_nodes =
      engine && !(*engine)->runs_jobs_here() && home.settings().value_or(config::Settings()).database.empty();
  search.store = TRY(engines::history_to_read(home));
  search.up_to_date = flushed.has_value();
  if (!flushed) sys::tell(Failure(flushed.error()).in("the newest jobs may be missing").error());
  TRY(check_cards(*search.store, search.query, arguments.last("gpu").value_or("")));
  return search;
}

void HistorySearch::explain_emptiness() const {
  if (!lacks_other_nodes) return;
  sys::tell({.message = "each node keeps its own history, and this is only this host's",
             .help = "ask on the node, or give the cluster one `database` in berth.toml"});
}

}  // namespace berth::cli
