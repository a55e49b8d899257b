// Whether a node's records reach history.
#include <algorithm>

#include "doctor/doctor.h"
#include "sys/capture.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::doctor {

void examine_sync_timer(Findings& out) {
  const Result<sys::Captured> answer = sys::capture({"systemctl", "is-active", "berth-sync.timer"}, Seconds(5));
  if (!answer || !is_among(trim(answer->output), "inactive failed")) return;
  out.warn("sync-stopped", {},
           "berth-sync.timer is {}, so this node's records stay in its spool, without names or final states",
           trim(answer->output))
      .help("run `systemctl enable --now berth-sync.timer`");
}

void examine_backlog(const std::string& spool_folder, Findings& out) {
  // The timer runs every minute and a half at the latest.
  constexpr Seconds kLongestWait{300};
  const std::string folder = spool_folder + "/done";
  std::size_t count = 0;
  Time oldest = sys::now();
  for (const std::string& name : sys::list_folder(folder)) {
    const std::optional<struct stat> status = sys::status_of(sys::resolve_path(folder, name));
    if (!status || !name.ends_with(".json")) continue;
    ++count;
    oldest = std::min(oldest, Time(Seconds(status->st_mtime)));
  }
  if (sys::now() - oldest < kLongestWait) return;
  out.warn("spool-backlog", {}, "the spool has a backlog of {}, and the oldest has waited for {}",
           count_of(count, "record"), format_roughly(sys::now() - oldest))
      .file(folder)
      .help("run `berth history sync` as root, which forwards them or says why it cannot");
}

}  // namespace berth::doctor
