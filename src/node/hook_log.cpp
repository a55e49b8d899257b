#include "node/hook_log.h"

#include <fcntl.h>
#include <syslog.h>

#include "queue/home.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/terminal.h"
#include "sys/worker.h"

namespace berth::node {

void log_hook_failure(const std::string& message) {
  sys::tell(message);
  static_cast<void>(sys::within(Seconds(1), [text = printable(message)]() -> Result<std::string> {
    ::openlog("berth", 0, LOG_DAEMON);
    ::syslog(LOG_ERR, "%s", text.c_str());
    const sys::Fd log = TRY(sys::open_file(TRY(queue::Home::locate()).hook_log(), O_WRONLY | O_APPEND | O_CREAT, 0644));
    TRY(sys::write_all(log.get(), fmt::format("{} {} {}\n", format_utc(sys::now()), sys::host_name(), text),
                       "the log"));
    return "";
  }));
}

}  // namespace berth::node
