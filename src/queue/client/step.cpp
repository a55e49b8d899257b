#include "queue/client/step.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <numeric>

#include "queue/client/step_keeper.h"
#include "queue/step_log.h"
#include "queue/streams.h"
#include "sched/fit.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/signals.h"
#include "sys/spawn.h"
#include "sys/terminal.h"
#include "sys/users.h"
#include "sys/waiting.h"

namespace berth::queue {
namespace {

std::uint16_t step_depth() { return to_number<std::uint16_t>(sys::variable(kStepDepthVariable)).value_or(0); }

// Inside a step that has cards of its own, only those are to be had.
std::vector<std::size_t> cards_in_reach(const Allocation& allocation) {
  const std::string parents = sys::variable("BERTH_GPU_UUIDS");
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < allocation.grants.size(); ++i) {
    if (step_depth() == 0 || std::ranges::count(split(parents, ','), allocation.grants[i].gpu.uuid) > 0)
      positions.push_back(i);
  }
  return positions;
}

std::vector<VisibleCard> grants_at(const Allocation& allocation, const std::vector<std::size_t>& positions) {
  std::vector<VisibleCard> grants;
  grants.reserve(positions.size());
  for (const std::size_t position : positions) grants.push_back(allocation.grants.at(position));
  return grants;
}

Result<> check_fit(const Allocation& allocation, const std::vector<std::size_t>& reach, const Request& request) {
  const std::string instead =
      "inside a job, `berth run` uses that job's allocation; to queue a new job, use `berth submit`";
  if (request.array || request.has_dependencies() || request.hold || request.nodes > 1) {
    return bad_input("a step cannot be an array, be held, have dependencies or span nodes").help(instead);
  }
  const Resources& given = allocation.resources;
  const sched::Node node{.cards = cards_of(grants_at(allocation, reach)),
                         .cpus = given.cpus > 0 ? given.cpus : sys::cpu_count(),
                         .memory = given.memory > 0 ? given.memory : sys::memory_size()};
  const std::string place = fmt::format("{}job {}", step_depth() > 0 ? "this step of " : "", to_string(allocation.job));
  Result<> fits = sched::fits(request.resources, node, place);
  if (!fits) fits.error().help = instead;
  return fits;
}

[[noreturn]] void become_command(const Strings& argv, const Strings& environment) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  sys::unblock_signals();
  const Error error = sys::execute(argv, environment);
  sys::tell(error);
  ::_exit(sys::exit_code_for(error));
}

// Returns the command's wait status.
int follow_command(pid_t command, const sys::Fd& signals, StepLog& log) {
  // The end of a pipe that stayed open here would outlast the command's own.
  ::close(STDIN_FILENO);
  ::close(STDOUT_FILENO);
  JobState stopped_as = JobState::kUnknown;
  for (int status = 0;;) {
    sys::wait_readable(signals.get(), sys::deadline_in(std::chrono::hours(1)));
    const bool has_ended = ::waitpid(command, &status, WNOHANG) != 0;
    for (signalfd_siginfo heard{}; ::read(signals.get(), &heard, sizeof heard) == sizeof heard;) {
      const auto signal = static_cast<int>(heard.ssi_signo);
      const std::string sender = sender_of(heard);
      if (signal == SIGTERM) stopped_as = state_after_term_from(sender);
      // The terminal reaches the command itself, and so does whoever of berth's ends a job or a step.
      const bool has_reached_it =
          heard.ssi_code == SI_KERNEL || (signal == SIGTERM && is_among(sender, "berth-job berth-step"));
      if (signal != SIGCHLD && !has_reached_it && !has_ended) ::kill(command, signal);
    }
    if (!has_ended && ::waitpid(command, &status, WNOHANG) == 0) continue;
    log.end(status, stopped_as);
    return status;
  }
}

}  // namespace

std::string sender_of(const signalfd_siginfo& signal) {
  return sys::read_value(fmt::format("/proc/{}/comm", signal.ssi_pid));
}

JobState state_after_term_from(std::string_view sender) {
  return sender == "berth-step" ? JobState::kTimeout : JobState::kCancelled;
}

std::optional<Allocation> enclosing_allocation(const Home& home) {
  const std::string path = sys::variable(kAllocationVariable);
  if (sys::parent_of(path) != home.run_folder()) return std::nullopt;
  return read_allocation(path);
}

Result<std::vector<VisibleCard>> claim_step(const Home& home, const Allocation& allocation, const Request& request,
                                            StepManner manner, Strings& environment) {
  std::vector<std::size_t> cards = cards_in_reach(allocation);
  TRY(check_fit(allocation, cards, request));
  if (request.states_gpus) {
    std::erase_if(cards, [&](std::size_t i) {
      return request.resources.gpus == 0 || !sched::suits(allocation.grants[i].gpu, request.resources);
    });
  }
  const KeeperOrder order{.file = home.allocation_file(allocation.job),
                          .depth = step_depth(),
                          .candidates = cards,
                          .count = manner.overlaps ? 0 : request.resources.gpus,
                          .time_limit = request.time_limit,
                          .kill_wait = allocation.kill_wait};
  if (manner.cpus > 0) {
    // Every step takes CPUs before cards, so none holds what another needs in order to go on.
    constexpr std::uint16_t kCpuDepths = 30'000;
    KeeperOrder for_cpus{.file = order.file, .depth = static_cast<std::uint16_t>(order.depth + kCpuDepths)};
    for_cpus.candidates.resize(std::clamp(allocation.resources.cpus, 1U, 4095U));
    std::iota(for_cpus.candidates.begin(), for_cpus.candidates.end(), 0);
    for_cpus.count = std::min<std::size_t>(manner.cpus, for_cpus.candidates.size());
    TRY(start_keeper(for_cpus));
  }
  const std::vector<std::size_t> claimed =
      TRY(order.count > 0 || order.time_limit ? start_keeper(order) : std::vector<std::size_t>());
  if (order.count > 0) cards = claimed;
  if (request.resources.gpus > 0) cards.resize(request.resources.gpus);
  if (request.states_gpus || manner.cpus > 0)
    sys::set_variable(environment, kStepDepthVariable, std::to_string(step_depth() + 1));
  return grants_at(allocation, cards);
}

Result<int> run_step(const Home& home, const Allocation& allocation, const Request& request, const Work& work) {
  Strings environment = work.environment;
  const std::vector<VisibleCard> grants = TRY(claim_step(home, allocation, request, {}, environment));
  show_cards(grants, environment, allocation.company_of_step(grants.size()));
  const std::string folder = sys::resolve_path(work.submit_folder, request.folder);
  if (!request.folder.empty()) {
    if (::chdir(folder.c_str()) != 0) return os_error(errno, "enter the folder", folder);
    sys::set_variable(environment, "PWD", folder);
  }
  const Streams& streams = request.streams;
  if (!streams.output.empty() || !streams.error.empty() || !streams.input.empty()) {
    TRY(redirect(resolve_streams(
        streams,
        {.job = allocation.job, .name = request.name, .user = sys::user_name(::geteuid()), .host = sys::host_name()},
        folder)));
  }
  const sys::Fd signals = TRY(sys::catch_signals({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}));
  const std::string name = request.name.empty() ? sys::name_of(work.argv.front()) : request.name;
  StepLog log = TRY(StepLog::begin(home.allocation_file(allocation.job), name, grants));
  const pid_t command = ::fork();
  if (command < 0) return os_error(errno, "start", "the step");
  if (command == 0) become_command(work.argv, environment);
  const int status = follow_command(command, signals, log);
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  // The command has left its own core file.
  ::prctl(PR_SET_DUMPABLE, 0);
  static_cast<void>(std::signal(WTERMSIG(status), SIG_DFL));
  sys::suffer_signal(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

}  // namespace berth::queue
