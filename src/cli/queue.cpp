#include <algorithm>

#include "cli/verb.h"
#include "output/report_json.h"
#include "sys/host.h"
#include "sys/terminal.h"
#include "sys/users.h"
#include "views/tables.h"

namespace berth::cli {
namespace {

constexpr std::size_t kRowsOnTerminal = 100;

Result<int> queue(const Arguments& arguments) {
  const bool json = arguments.has("json");
  const bool whole = json || arguments.has("all") || ::isatty(STDOUT_FILENO) == 0;
  const std::string user = arguments.has("me") ? sys::user_name(::geteuid()) : arguments.last("user").value_or("");
  const auto engine = TRY(engine_for(arguments));
  const engines::QueueListing listing = TRY(engine->queue(user, whole ? std::nullopt : std::optional(kRowsOnTerminal)));
  if (json) {
    Strings items;
    for (const QueueEntry& entry : listing.entries)
      std::ranges::move(output::queue_entry_to_json(entry), std::back_inserter(items));
    return print(output::json_array(items) + "\n");
  }
  TRY(print(views::queue_table(listing.entries, sys::now()).render(colour_wanted())));
  if (listing.cut_short) sys::tell("more jobs are waiting; --all shows them");
  return 0;
}

}  // namespace

Verb queue_verb() {
  return {.usage = "[OPTIONS]",
          .details = "Jobs that have ended are in `berth history`.\n",
          .options = {{"user", 'u', "USER", "only this user's jobs"},
                      {"me", 0, "", "only your own jobs"},
                      {"all", 'a', "", "every waiting job, and not only the first 100 on a terminal"},
                      kJsonOption,
                      engine_option()},
          .most_operands = 0,
          .run = queue};
}

}  // namespace berth::cli
