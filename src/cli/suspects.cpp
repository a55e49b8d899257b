#include "health/suspects.h"

#include "cli/history_query.h"
#include "cli/listing.h"
#include "cli/verb.h"
#include "output/report_json.h"
#include "views/health.h"

namespace berth::cli {
namespace {

Result<int> suspects(const Arguments& arguments) {
  const HistorySearch search = TRY(prepare_search(arguments));
  const history::Query& query = search.query;
  const health::FaultIndex faults = TRY(health::FaultIndex::read(*search.store, query.since, query.until));
  const Suspects found = TRY(health::find_suspects(*search.store, query, faults));
  if (arguments.has("json")) {
    JsonListing items;
    for (const Suspicion& each : arguments.has("hosts") ? found.hosts : found.cards)
      items.add(output::suspicion_to_json(each));
    TRY(items.finish());
  } else {
    if (arguments.has("all") || arguments.has("hosts"))
      TRY(print(views::suspects_table(arguments.has("hosts") ? found.hosts : found.cards).render(colour_wanted()) +
                "\n"));
    TRY(print(views::suspects_text(found, colour_wanted())));
  }
  if (found.jobs == 0) search.explain_emptiness();
  return search.up_to_date ? 0 : 1;
}

}  // namespace

Verb suspects_verb() {
  Options options = history_filters();
  // The others would choose jobs by their outcome or their card, and leave nothing to compare.
  std::erase_if(options,
                [](const Option& option) { return !is_among(option.name, "user host name since until engine"); });
  return {
      .usage = "[OPTIONS]",
      .details =
          R"(It compares each card's jobs with the same user's jobs of the same name elsewhere, over all of history. Cancelled jobs
and time-outs are left out. It never drains a card: `berth drain` does that.

  berth suspects
  berth suspects --since 14d --all
)",
      .options = options + Options{{"all", 'a', "", "also a table of every card"},
                                   {"hosts", 0, "", "list hosts instead of cards, in that table or in JSON"},
                                   kJsonOption},
      .most_operands = 0,
      .run = suspects};
}

}  // namespace berth::cli
