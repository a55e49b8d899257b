#include "queue/daemon/serve.h"

#include "cli/verb.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/users.h"
#include "views/tables.h"

namespace berth::cli {
namespace {

Result<int> serve(const Arguments& /*arguments*/) {
  const bool for_system =
      sys::is_root() && sys::variable("BERTH_HOME").empty() && sys::variable("BERTH_SIMULATE").empty();
  const queue::Home home = TRY(for_system ? queue::Home::system() : queue::Home::locate());
  TRY(queue::serve(home, [](const Status& status) {
    static_cast<void>(
        sys::write_all(STDERR_FILENO, views::status_text(status, /*is_cluster=*/false), "standard error"));
  }));
  return 0;
}

}  // namespace

Verb serve_verb() {
  return {.usage = "",
          .details =
              R"(One user does not need this: the first command starts the daemon. Run by root, it serves every user and
confines their jobs; `berth setup service` has systemd do that.
)",
          .most_operands = 0,
          .run = serve};
}

}  // namespace berth::cli
