#include "cli/verb.h"
#include "queue/daemon/serve.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<int> stop(const Arguments& /*arguments*/) {
  const queue::Home home = TRY(queue::Home::locate());
  if (!TRY(queue::stop_daemon(home))) sys::tell(fmt::format("the queue in {} was not running", home.folder()));
  if (const Result<config::Settings> settings = home.settings(); !settings)
    sys::tell(Failure(settings.error()).in("it cannot start again").error());
  return 0;
}

}  // namespace

Verb stop_verb() {
  return {
      .usage = "",
      .details =
          R"(Running jobs carry on, and waiting ones are kept. The next command that needs the queue starts the daemon
again, as does one that is waiting for a job; so this is also how to pick up new settings or a new version.
)",
      .most_operands = 0,
      .run = stop};
}

}  // namespace berth::cli
