// One job's cgroup: what it may open, how much memory it may use, and which processes are its own.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.h"
#include "base/result.h"
#include "base/size.h"

namespace berth::isolate {

enum class Mechanism : std::uint8_t { kNone, kCgroup2, kCgroup1 };
std::string_view to_string(Mechanism mechanism);

struct Limits {
  std::vector<dev_t> denied;  // Character devices.
  Bytes memory = 0;           // 0 for no limit. Only for a place that limits_memory.
  BERTH_FIELDS(denied, memory)
};

// A place in the cgroup tree, which may or may not exist. It is a plain value, so that a process can be told of a
// cgroup that another one made. With Mechanism::kNone, it is nowhere and holds nothing.
struct Cgroup {
  Mechanism mechanism = Mechanism::kNone;
  std::string path;     // In the v2 hierarchy, or in v1's devices hierarchy.
  std::string freezer;  // In v1's freezer hierarchy, if that is mounted.
  // With v1 under systemd, in the hierarchy by which systemd tells a process's unit. At a reload it may move a process
  // to the devices cgroup of that unit, unless the unit is delegated.
  std::string tracking;
  BERTH_FIELDS(mechanism, path, freezer, tracking)

  [[nodiscard]] bool confines() const { return mechanism != Mechanism::kNone; }
  [[nodiscard]] Cgroup child(std::string_view name) const;
  [[nodiscard]] Cgroup parent() const;

  // Makes it afresh, and its parent if need be.
  [[nodiscard]] Result<> create(const Limits& limits) const;
  // Moves the calling process in.
  [[nodiscard]] Result<> enter() const;
  // Moves another process in, with all its threads.
  [[nodiscard]] Result<> adopt(pid_t pid) const;
  // Forks. In the child, `inside` says whether it was born in the cgroup; if not, it must enter().
  [[nodiscard]] Result<pid_t> fork(bool& inside) const;

  [[nodiscard]] std::vector<pid_t> members() const;
  // Where any process is, in the hierarchy by which this cgroup confines.
  [[nodiscard]] std::string cgroup_of(pid_t pid) const;
  // Whether such a place is this cgroup, or one below it.
  [[nodiscard]] bool holds(std::string_view place) const;
  // What its members have used, past ones too. Only v2 counts that without a controller.
  [[nodiscard]] std::optional<std::chrono::microseconds> cpu_time() const;
  // Sends KILL to every member, in a way that forking cannot outrun.
  void kill() const;
  [[nodiscard]] bool ran_out_of_memory() const;
  // With the empty cgroups below it. False while it has members.
  bool remove() const;  // NOLINT(modernize-use-nodiscard): most callers know that it is empty.
  // The kernel can count a process as a member for a moment after it has left the list. This waits for that.
  void remove_patiently() const;
  // Only if it has no cgroups below it.
  void remove_if_unused() const;
};

}  // namespace berth::isolate
