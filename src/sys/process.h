// Finding processes that need not be children.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/codec.h"
#include "base/text.h"

namespace berth::sys {

// Names one process within one boot, even after its pid is reused.
struct ProcessId {
  pid_t pid = 0;
  std::uint64_t alive_at = 0;  // A moment of its life, in clock ticks since boot. A later holder of the pid is younger.
  BERTH_FIELDS(pid, alive_at)
};

// The process that has this pid now.
ProcessId identify(pid_t pid);

struct ProcessInfo {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t session = 0;
  std::uint64_t started = 0;
  bool ended = false;
  bool is_exiting = false;  // Its first thread has begun to exit, or has done so.
  bool in_kernel = false;   // In a wait that signals may not break, or dead but for some of its threads.
  std::string name;

  [[nodiscard]] bool is(const ProcessId& id) const { return pid == id.pid && started <= id.alive_at; }
};

std::optional<ProcessInfo> inspect(pid_t pid);
bool is_running(const ProcessId& id);
std::vector<ProcessInfo> all_processes();
// Unlike all_processes(), it costs nothing for the rest of the machine. It may miss one whose parent is just ending.
std::vector<pid_t> descendants_of(pid_t ancestor);
// Whether the kernel lists children in /proc, which descendants_of() needs.
bool can_list_children();
bool descends_from(pid_t pid, pid_t ancestor);
Strings arguments_of(pid_t pid);
Strings environment_of(pid_t pid);

// The living processes among `roots` and their descendants, without any that is `spared` or descends from one.
std::vector<pid_t> families(const std::vector<ProcessInfo>& all, std::vector<pid_t> roots,
                            const std::function<bool(pid_t)>& spared);

}  // namespace berth::sys
