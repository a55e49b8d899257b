#include "engines/slurm/job_cgroup.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "isolate/confinement.h"
#include "sys/files.h"
#include "sys/process.h"
#include "sys/worker.h"

namespace berth::engines::slurm {
namespace {

struct DeviceCgroup {
  std::string folder;
  bool is_v2 = false;
};

std::optional<uid_t> real_user_of(pid_t pid) {
  const std::string status = sys::read_value(fmt::format("/proc/{}/status", pid));
  for (const std::string_view line : split(status, '\n')) {
    const std::vector<std::string_view> fields = words(line);
    if (fields.size() > 1 && fields[0] == "Uid:") return to_number<uid_t>(fields[1]);
  }
  return std::nullopt;
}

// The arguments of a real slurmstepd, with spaces between them. Any user can give a process that name and title, but
// cannot run that program as root.
std::string title_of_stepd(const sys::ProcessInfo& process) {
  if (process.name != "slurmstepd" || real_user_of(process.pid) != uid_t{0}) return "";
  std::string program(4096, '\0');
  const ssize_t size = ::readlink(fmt::format("/proc/{}/exe", process.pid).c_str(), program.data(), program.size());
  program.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  // Debian's is slurmstepd-wlm, and after an upgrade " (deleted)" follows the name.
  if (!sys::name_of(program).starts_with("slurmstepd")) return "";
  return join(sys::arguments_of(process.pid), " ");
}

// From "slurmstepd: [12.batch]".
std::optional<std::string> job_in_title(std::string_view title) {
  constexpr std::string_view kStart = "slurmstepd: [";
  if (!title.starts_with(kStart)) return std::nullopt;
  const std::string_view job = cut(title.substr(kStart.size()), '.').first;
  return is_digits(job) ? std::optional(std::string(job)) : std::nullopt;
}

// The oldest comes first, so a task is ahead of what it has started.
std::vector<sys::ProcessInfo> processes_of_job(const std::string& job) {
  std::vector<sys::ProcessInfo> all = sys::all_processes();
  std::vector<pid_t> stepds;
  for (const sys::ProcessInfo& process : all) {
    if (job_in_title(title_of_stepd(process)) == job) stepds.push_back(process.pid);
  }
  const std::vector<pid_t> family = sys::families(all, stepds, [](pid_t /*pid*/) { return false; });
  std::erase_if(all, [&](const sys::ProcessInfo& process) { return std::ranges::count(family, process.pid) == 0; });
  std::ranges::stable_sort(all, {}, &sys::ProcessInfo::started);
  return all;
}

// Where a cgroup is, given that a container may have only a part of the hierarchy mounted. Nothing if it is outside.
std::optional<std::string> folder_of_cgroup(std::string_view path, bool is_v2) {
  const std::string table = sys::read_value("/proc/self/mountinfo");
  const isolate::Mounts mounts = isolate::find_cgroup_mounts(table);
  const std::string& point = is_v2 ? mounts.unified : mounts.devices;
  std::optional<std::string_view> root;
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> fields = words(line);
    // The last mount at a place hides the earlier ones.
    if (fields.size() > 4 && fields[4] == point) root = fields[3] == "/" ? "" : fields[3];
  }
  if (!root || (path != *root && !path.starts_with(fmt::format("{}/", *root)))) return std::nullopt;
  return point + std::string(path.substr(root->size()));
}

std::optional<DeviceCgroup> device_cgroup_of(pid_t pid) {
  const std::string text = sys::read_value(fmt::format("/proc/{}/cgroup", pid));
  // cgroup v1 reports a process that is exiting as being in the root, wherever it is.
  if (const auto process = sys::inspect(pid); !process || process->is_exiting) return std::nullopt;
  std::optional<std::string_view> v1;
  std::optional<std::string_view> v2;
  for (const std::string_view line : split(text, '\n')) {
    const auto [controllers, path] = cut(cut(line, ':').second, ':');
    if (std::ranges::count(split(controllers, ','), "devices") > 0) v1 = path;
    if (line.starts_with("0::")) v2 = path;
  }
  if (!v1 && !v2) return std::nullopt;
  const std::optional<std::string> folder = folder_of_cgroup(v1 ? *v1 : *v2, !v1);
  if (!folder) return std::nullopt;
  return DeviceCgroup{.folder = *folder, .is_v2 = !v1};
}

// The folder of the step that the cgroup is in. Empty if it is in none that root has made.
std::string step_folder_of(const DeviceCgroup& cgroup) {
  const std::size_t step = cgroup.folder.find("/step_");
  if (step == std::string::npos) return "";
  const std::string folder = cgroup.folder.substr(0, cgroup.folder.find('/', step + 1));
  const std::optional<struct stat> job = sys::status_of(sys::parent_of(folder));
  return job && job->st_uid == 0 ? folder : "";
}

// Where one host runs several slurmd, each has "slurm_NODE" or "NODE_slurmstepd.scope" in its jobs' paths.
bool is_of_another_node(const DeviceCgroup& cgroup, const std::string& node) {
  return std::ranges::any_of(split(cgroup.folder, '/'), [&](std::string_view name) {
    if (cgroup.is_v2) return name.ends_with("_slurmstepd.scope") && name != node + "_slurmstepd.scope";
    return name.starts_with("slurm_") && name != "slurm_" + node;
  });
}

// slurmstepd sets the job's limits before it starts a task, but its own helpers, which are root's, may run earlier.
bool is_past_setup(const sys::ProcessInfo& process, const DeviceCgroup& cgroup) {
  if (real_user_of(process.pid).value_or(0) != 0) return true;
  const std::string step = step_folder_of(cgroup);
  if (step.empty()) return false;
  // On cgroup v1, slurmstepd itself enters the step's cgroup only once the limits are set.
  return !cgroup.is_v2 || cgroup.folder.starts_with(step + "/user/");
}

Result<bool> has_device_program(const std::string& folder) {
  const sys::Fd cgroup = TRY(sys::open_file(folder, O_RDONLY | O_DIRECTORY));
  bpf_attr query;
  std::memset(&query, 0, sizeof query);
  // NOLINTBEGIN(cppcoreguidelines-pro-type-union-access): the kernel's interface is a union.
  query.query.target_fd = static_cast<std::uint32_t>(cgroup.get());
  query.query.attach_type = BPF_CGROUP_DEVICE;
  if (::syscall(SYS_bpf, BPF_PROG_QUERY, &query, sizeof query) != 0)
    return os_error(errno, "list the programs of", folder);
  return query.query.prog_cnt > 0;
  // NOLINTEND(cppcoreguidelines-pro-type-union-access)
}

// Open, denied or unknown.
char letter_for_access(const Gpu& card) {
  if (!card.minor) return '?';
  if (::access(card.device_file().c_str(), R_OK | W_OK) == 0) return 'o';
  return errno == EPERM ? 'd' : '?';
}

bool can_open_capabilities(const Gpu& instance) {
  return std::ranges::all_of(instance.capabilities, [](std::uint32_t number) {
    return ::access(fmt::format("/dev/nvidia-caps/nvidia-cap{}", number).c_str(), R_OK) == 0;
  });
}

std::string title_of_stepd_above(pid_t pid) {
  constexpr int kMostGenerations = 32;
  std::optional<sys::ProcessInfo> process = sys::inspect(pid);
  for (int generation = 0; process && generation < kMostGenerations; ++generation) {
    if (std::string title = title_of_stepd(*process); !title.empty()) return title;
    process = sys::inspect(process->parent);
  }
  return "";
}

// A step may have fewer cards than its job, so it is the job's own limits that are tried.
Result<CardAccess> access_from(const DeviceCgroup& cgroup, const NodeFacts& facts) {
  const std::string step = step_folder_of(cgroup);
  // A step's folder may also have gone just now, with its processes.
  if (step.empty() && !sys::exists(cgroup.folder)) return fail("the step has ended");
  if (step.empty()) return CardAccess{.is_filtered = false};
  // On cgroup v1, Slurm makes a job's devices cgroup only to confine it.
  if (!cgroup.is_v2) return try_cards_from(sys::parent_of(step), facts);
  if (!TRY(has_device_program(sys::parent_of(step)))) return CardAccess{.is_filtered = false};
  // No process may be in the job's cgroup itself. slurmstepd's own leaf is under the job's program and no other.
  return try_cards_from(step + "/slurm", facts);
}

}  // namespace

// access() asks the cgroup and not the driver, so it neither wakes a card nor hangs on one.
Result<CardAccess> try_cards_from(const std::string& cgroup, const NodeFacts& facts) {
  const Result<std::string> answers = sys::within(Seconds(2), [&]() -> Result<std::string> {
    TRY(sys::write_value(cgroup + "/cgroup.procs", std::to_string(::getpid())));
    std::string letters;
    for (const Gpu& card : facts.cards) letters += letter_for_access(card);
    for (const Gpu& instance : facts.mig_instances) letters += can_open_capabilities(instance) ? 'o' : 'd';
    return letters;
  });
  // A job may be looked at many times, and `within` leaves its children to be reaped.
  while (::waitpid(-1, nullptr, WNOHANG) > 0) {
  }
  const std::string letters = TRY(answers);
  CardAccess access{.is_filtered = true};
  std::size_t next = 0;
  for (const Gpu& card : facts.cards) {
    const char letter = letters.at(next++);
    if (letter != '?') (letter == 'o' ? access.open : access.denied).insert(card.minor.value_or(0));
  }
  for (const Gpu& instance : facts.mig_instances) {
    if (letters.at(next++) == 'o') access.open_instances.insert(instance.uuid);
  }
  return access;
}

std::optional<StepPlace> step_of_process(pid_t pid, const std::string& job) {
  const std::optional<DeviceCgroup> cgroup = device_cgroup_of(pid);
  const std::string step = cgroup ? step_folder_of(*cgroup) : "";
  const std::optional<std::uint32_t> number = to_number<std::uint32_t>(cut(sys::name_of(step), '_').second);
  if (!cgroup || !number) return std::nullopt;
  // A part of a heterogeneous step has more after its number.
  const std::string title = title_of_stepd_above(pid);
  if (job_in_title(title) != job || leading_digits(cut(title, '.').second) != std::to_string(*number))
    return std::nullopt;
  if (!cgroup->is_v2) return StepPlace{.number = *number, .cgroup = step};
  // On cgroup v2 only a leaf can be joined. A task's own may be limited to fewer cards than its step has.
  const std::string unbound = step + "/user/task_special";
  return StepPlace{.number = *number, .cgroup = sys::exists(unbound) ? unbound : cgroup->folder};
}

std::optional<CardAccess> access_of_job(const std::string& job, const std::string& node, const NodeFacts& facts) {
  for (const sys::ProcessInfo& process : processes_of_job(job)) {
    const std::optional<DeviceCgroup> cgroup = device_cgroup_of(process.pid);
    if (!cgroup || is_of_another_node(*cgroup, node) || !is_past_setup(process, *cgroup)) continue;
    const Result<CardAccess> access = access_from(*cgroup, facts);
    return access ? std::optional(*access) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<std::string> job_of_own_step() {
  for (auto process = sys::inspect(::getppid()); process; process = sys::inspect(process->parent)) {
    if (auto job = job_in_title(join(sys::arguments_of(process->pid), " "))) return job;
  }
  return std::nullopt;
}

void leave_slurmds_cgroup() {
  const std::optional<DeviceCgroup> own = device_cgroup_of(::getpid());
  if (!own || !own->is_v2) return;
  for (const sys::ProcessInfo& process : sys::all_processes()) {
    if (!title_of_stepd(process).ends_with("slurmstepd infinity")) continue;
    const std::optional<DeviceCgroup> kept = device_cgroup_of(process.pid);
    if (kept && sys::write_value(kept->folder + "/cgroup.procs", std::to_string(::getpid()))) return;
  }
}

}  // namespace berth::engines::slurm
