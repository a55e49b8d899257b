#include "isolate/cgroup.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "isolate/device_filter.h"
#include "sys/files.h"
#include "sys/new_system_calls.h"
#include "sys/waiting.h"

namespace berth::isolate {
namespace {

// The kernel's struct clone_args as of Linux 5.7, which older headers lack.
struct CloneArguments {
  std::uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls, set_tid, set_tid_size, cgroup;
};
constexpr std::uint64_t kCloneIntoCgroup = 0x200000000;

Strings folders_of(const Cgroup& cgroup) {
  Strings folders{cgroup.path, cgroup.freezer, cgroup.tracking};
  std::erase(folders, "");
  return folders;
}

// The cgroup that has `change` applied to its folder in each hierarchy.
template <class Change>
Cgroup with_each_folder(Cgroup cgroup, Change change) {
  for (std::string* const folder : {&cgroup.path, &cgroup.freezer, &cgroup.tracking}) {
    if (!folder->empty()) *folder = change(*folder);
  }
  return cgroup;
}

// A job that runs as root may make cgroups of its own. Parents come before their children.
Strings subtree(const std::string& top) {
  Strings folders{top};
  for (std::size_t i = 0; i < folders.size(); ++i) {
    const std::string folder = folders[i];
    const auto status = sys::status_of(folder);
    if (!status || status->st_nlink <= 2) continue;
    for (const std::string& name : sys::list_folder(folder)) {
      std::string path = sys::resolve_path(folder, name);
      if (sys::is_folder(path)) folders.push_back(std::move(path));
    }
  }
  return folders;
}

Result<> make_cgroup(const std::string& path) {
  if (::mkdir(path.c_str(), 0755) == 0) return {};
  // The last supervisor of an earlier daemon removes the empty parent, perhaps just after it has been made again.
  if (errno == ENOENT) return sys::make_folders(path, 0755) ? Result<>() : sys::make_folders(path, 0755);
  // One left by an attempt that never started has that attempt's rules.
  if (errno == EEXIST && ::rmdir(path.c_str()) == 0 && ::mkdir(path.c_str(), 0755) == 0) return {};
  return os_error(errno, "create the cgroup", path);
}

Result<> limit_memory(const std::string& path, Bytes limit) {
  TRY(sys::write_value(sys::parent_of(path) + "/cgroup.subtree_control", "+memory"));
  TRY(sys::write_value(path + "/memory.max", std::to_string(limit)));
  // Swap would be a way round the limit. The file is missing where swap is not accounted.
  if (sys::exists(path + "/memory.swap.max")) TRY(sys::write_value(path + "/memory.swap.max", "0"));
  // A job with one worker killed usually hangs, and holds its cards.
  return sys::write_value(path + "/memory.oom.group", "1");
}

}  // namespace

std::string_view to_string(Mechanism mechanism) {
  switch (mechanism) {
    case Mechanism::kCgroup2: return "cgroup2";
    case Mechanism::kCgroup1: return "cgroup1";
    case Mechanism::kNone: break;
  }
  return "none";
}

Cgroup Cgroup::child(std::string_view name) const {
  return with_each_folder(*this, [&](const std::string& folder) { return sys::resolve_path(folder, name); });
}

Cgroup Cgroup::parent() const { return with_each_folder(*this, sys::parent_of); }

Result<> Cgroup::create(const Limits& limits) const {
  for (const std::string& folder : folders_of(*this)) TRY(make_cgroup(folder));
  if (mechanism == Mechanism::kCgroup1) {
    for (const dev_t device : limits.denied) {
      TRY(sys::write_value(path + "/devices.deny", fmt::format("c {}:{} rwm", major(device), minor(device))));
    }
  }
  if (mechanism != Mechanism::kCgroup2) return {};
  if (limits.memory > 0) TRY(limit_memory(path, limits.memory));
  if (limits.denied.empty()) return {};
  const sys::Fd folder = TRY(sys::open_file(path, O_RDONLY | O_DIRECTORY));
  return deny_devices(folder, limits.denied);
}

Result<> Cgroup::enter() const {
  // berth's processes have one thread. Moving a thread, which only v1 allows, avoids a lock that can take 10 ms.
  for (const std::string& folder : folders_of(*this)) {
    const std::string threads = folder + "/tasks";
    TRY(sys::write_value(sys::exists(threads) ? threads : folder + "/cgroup.procs", "0"));
  }
  return {};
}

Result<> Cgroup::adopt(pid_t pid) const {
  for (const std::string& folder : folders_of(*this))
    TRY(sys::write_value(folder + "/cgroup.procs", std::to_string(pid)));
  return {};
}

Result<pid_t> Cgroup::fork(bool& inside) const {
  inside = false;
  if (mechanism == Mechanism::kCgroup2) {
    const sys::Fd folder = TRY(sys::open_file(path, O_RDONLY | O_DIRECTORY));
    CloneArguments arguments{
        .flags = kCloneIntoCgroup, .exit_signal = SIGCHLD, .cgroup = static_cast<std::uint64_t>(folder.get())};
    // Linux before 5.7 and some containers refuse this.
    const auto pid = static_cast<pid_t>(::syscall(sys::kClone3, &arguments, sizeof arguments));
    inside = pid >= 0;
    if (inside) return pid;
  }
  const pid_t pid = ::fork();
  if (pid < 0) return os_error(errno, "start", "a process");
  return pid;
}

std::vector<pid_t> Cgroup::members() const {
  std::vector<pid_t> pids;
  if (!confines()) return pids;
  for (const std::string& folder : subtree(path)) {
    const std::string list = sys::read_value(folder + "/cgroup.procs");
    for (const std::string_view word : words(list)) {
      // A member in a pid namespace that we cannot see is listed as 0.
      if (const pid_t pid = to_number<pid_t>(word).value_or(0); pid > 0) pids.push_back(pid);
    }
  }
  return pids;
}

std::string Cgroup::cgroup_of(pid_t pid) const {
  // A line is "number:controllers:path", and that of v2 has no controllers.
  const std::string lines = sys::read_value(fmt::format("/proc/{}/cgroup", pid));
  for (const std::string_view line : split(lines, '\n')) {
    const auto [controllers, place] = cut(cut(line, ':').second, ':');
    if (mechanism == Mechanism::kCgroup2 ? controllers.empty() : contains(controllers, "devices"))
      return std::string(place);
  }
  return "";
}

bool Cgroup::holds(std::string_view place) const {
  // `path` begins with the hierarchy's mount point, and a place does not.
  for (std::string above(place); above.size() > 1 && above.starts_with('/'); above = sys::parent_of(above)) {
    if (path.ends_with(above)) return true;
  }
  return false;
}

std::optional<std::chrono::microseconds> Cgroup::cpu_time() const {
  if (mechanism != Mechanism::kCgroup2) return std::nullopt;
  const std::string counts = sys::read_value(path + "/cpu.stat");
  const auto [name, value] = cut(cut(counts, '\n').first, ' ');
  const std::optional<std::int64_t> used = to_number<std::int64_t>(value);
  if (name != "usage_usec" || !used) return std::nullopt;
  return std::chrono::microseconds(*used);
}

void Cgroup::kill() const {
  const bool unified = mechanism == Mechanism::kCgroup2;
  if (!confines() || (unified && sys::write_value(path + "/cgroup.kill", "1"))) return;  // Linux 5.14 and later.
  const auto freeze = [&](bool on) {
    if (unified) static_cast<void>(sys::write_value(path + "/cgroup.freeze", on ? "1" : "0"));
    if (!freezer.empty()) static_cast<void>(sys::write_value(freezer + "/freezer.state", on ? "FROZEN" : "THAWED"));
  };
  freeze(true);
  for (const pid_t pid : members()) ::kill(pid, SIGKILL);
  freeze(false);
}

bool Cgroup::ran_out_of_memory() const {
  if (mechanism != Mechanism::kCgroup2) return false;
  const std::string events = sys::read_value(path + "/memory.events");
  const auto has = [&](std::string_view event) {
    return contains(events, fmt::format("\n{} ", event)) && !contains(events + "\n", fmt::format("\n{} 0\n", event));
  };
  // oom_kill also counts kills for the whole machine's lack of memory, and oom only the times that the limit was
  // reached.
  return has("oom_kill") && has("oom");
}

bool Cgroup::remove() const {
  bool removed = true;
  for (const std::string& top : folders_of(*this)) {
    Strings folders = subtree(top);
    std::ranges::reverse(folders);
    for (const std::string& folder : folders) {
      if (::rmdir(folder.c_str()) != 0 && errno == EBUSY) removed = false;
    }
  }
  return removed;
}

void Cgroup::remove_patiently() const {
  for (int tries = 0; !remove() && tries < 500; ++tries) sys::sleep_for(Millis(2));
}

void Cgroup::remove_if_unused() const {
  for (const std::string& folder : folders_of(*this)) ::rmdir(folder.c_str());
}

}  // namespace berth::isolate
