#include "cli/verb.h"
#include "output/report_json.h"
#include "views/tables.h"

namespace berth::cli {
namespace {

Result<int> status(const Arguments& arguments) {
  const auto engine = TRY(engine_for(arguments));
  const Status found = TRY(engine->status());
  if (arguments.has("json")) return print(output::status_to_json(found) + "\n");
  return print(views::status_text(found, !engine->runs_jobs_here()));
}

}  // namespace

Verb status_verb() {
  return {.usage = "[OPTIONS]",
          .details = "Like every command that needs the queue, it starts the daemon if that is not running.\n",
          .options = {kJsonOption, engine_option()},
          .most_operands = 0,
          .run = status};
}

}  // namespace berth::cli
