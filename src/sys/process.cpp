#include "sys/process.h"

#include <ctime>
#include <map>
#include <set>

#include "sys/files.h"

namespace berth::sys {
namespace {

Strings read_list(pid_t pid, std::string_view file) {
  const std::string bytes = read_file(fmt::format("/proc/{}/{}", pid, file)).value_or("");
  std::vector<std::string_view> items = split(bytes, '\0');
  if (items.back().empty()) items.pop_back();
  return {items.begin(), items.end()};
}

}  // namespace

ProcessId identify(pid_t pid) {
  timespec uptime{};
  static_cast<void>(::clock_gettime(CLOCK_BOOTTIME, &uptime));
  const long ticks = ::sysconf(_SC_CLK_TCK);
  return {.pid = pid,
          .alive_at = static_cast<std::uint64_t>((uptime.tv_sec * ticks) + (uptime.tv_nsec * ticks / 1'000'000'000))};
}

std::optional<ProcessInfo> inspect(pid_t pid) {
  const std::string stat = read_value(fmt::format("/proc/{}/stat", pid));
  // The name before the last ")" can hold anything. What follows is fields 3 onwards of proc(5).
  const std::size_t name_end = stat.rfind(')');
  const std::vector<std::string_view> fields = words(std::string_view(stat).substr(name_end + 1));
  if (fields.size() < 20) return std::nullopt;
  // A process whose first thread has ended shows as a zombie while its other threads work on.
  const bool has_other_threads = to_number<int>(fields[17]).value_or(1) > 1;
  constexpr unsigned kExitingFlag = 0x4;  // The kernel's PF_EXITING.
  return ProcessInfo{.pid = pid,
                     .parent = to_number<pid_t>(fields[1]).value_or(0),
                     .session = to_number<pid_t>(fields[3]).value_or(0),
                     .started = to_number<std::uint64_t>(fields[19]).value_or(0),
                     .ended = (fields[0] == "Z" || fields[0] == "X") && !has_other_threads,
                     .is_exiting = (to_number<unsigned>(fields[6]).value_or(0) & kExitingFlag) != 0,
                     .in_kernel = fields[0] == "D" || (fields[0] == "Z" && has_other_threads),
                     .name = std::string(cut(std::string_view(stat).substr(0, name_end), '(').second)};
}

bool is_running(const ProcessId& id) {
  const std::optional<ProcessInfo> info = inspect(id.pid);
  return info && info->is(id) && !info->ended;
}

std::vector<ProcessInfo> all_processes() {
  std::vector<ProcessInfo> all;
  for (const std::string& name : list_folder("/proc")) {
    const std::optional<pid_t> pid = to_number<pid_t>(name);
    if (const std::optional<ProcessInfo> info = pid ? inspect(*pid) : std::nullopt) all.push_back(*info);
  }
  return all;
}

std::vector<pid_t> descendants_of(pid_t ancestor) {
  std::vector<pid_t> family = {ancestor};
  for (std::size_t i = 0; i < family.size(); ++i) {
    const std::string threads = fmt::format("/proc/{}/task", family[i]);
    for (const std::string& thread : list_folder(threads)) {
      const std::string children = read_value(fmt::format("{}/{}/children", threads, thread));
      for (const std::string_view child : words(children)) family.push_back(to_number<pid_t>(child).value_or(0));
    }
  }
  family.erase(family.begin());
  return family;
}

bool can_list_children() { return exists("/proc/thread-self/children"); }

bool descends_from(pid_t pid, pid_t ancestor) {
  constexpr int kDeepest = 1000;
  for (int depth = 0; pid > 1 && depth < kDeepest; ++depth) {
    pid = inspect(pid).value_or(ProcessInfo()).parent;
    if (pid == ancestor) return ancestor > 0;
  }
  return false;
}

Strings arguments_of(pid_t pid) { return read_list(pid, "cmdline"); }

Strings environment_of(pid_t pid) { return read_list(pid, "environ"); }

std::vector<pid_t> families(const std::vector<ProcessInfo>& all, std::vector<pid_t> roots,
                            const std::function<bool(pid_t)>& spared) {
  std::multimap<pid_t, pid_t> children;
  std::set<pid_t> living;
  for (const ProcessInfo& process : all) {
    children.emplace(process.parent, process.pid);
    if (!process.ended) living.insert(process.pid);
  }
  std::set<pid_t> seen;
  std::vector<pid_t> found;
  while (!roots.empty()) {
    const pid_t pid = roots.back();
    roots.pop_back();
    if (!seen.insert(pid).second || spared(pid)) continue;
    if (living.contains(pid)) found.push_back(pid);
    for (auto [child, end] = children.equal_range(pid); child != end; ++child) roots.push_back(child->second);
  }
  return found;
}

}  // namespace berth::sys
