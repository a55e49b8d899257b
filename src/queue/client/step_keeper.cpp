#include "queue/client/step_keeper.h"

#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/codec.h"
#include "sys/descriptors.h"
#include "sys/files.h"
#include "sys/locks.h"
#include "sys/process_handle.h"
#include "sys/spawn.h"
#include "sys/terminal.h"
#include "sys/waiting.h"

namespace berth::queue {
namespace {

using Positions = std::vector<std::size_t>;

// Each depth has a run of bytes: first a turnstile, then one for each card.
off_t turnstile_byte(const KeeperOrder& order) { return off_t{order.depth} * 4096; }
off_t card_byte(const KeeperOrder& order, std::size_t position) {
  return turnstile_byte(order) + 1 + static_cast<off_t>(position);
}

// Only the step at the turnstile takes cards, so two steps can never each hold half of what the other needs.
std::optional<Positions> claim_cards(const KeeperOrder& order, const sys::Fd& file, const sys::ProcessHandle& step) {
  Positions held;
  if (order.count == 0) return held;
  sys::wait_for_byte(file, turnstile_byte(order));
  std::optional<sys::Fd> closings;
  for (Positions wanted = order.candidates;;) {
    std::erase_if(wanted, [&](std::size_t position) {
      const bool taken = held.size() < order.count && sys::try_lock_byte(file, card_byte(order, position));
      if (taken) held.push_back(position);
      return taken;
    });
    if (held.size() == order.count) break;
    if (!closings) {
      closings = sys::watch_path(order.file, IN_CLOSE_WRITE).value_or(sys::Fd());
      continue;  // A card may have come free before the watch began.
    }
    std::array<pollfd, 2> sources = {{{.fd = step.fd(), .events = POLLIN}, {.fd = closings->get(), .events = POLLIN}}};
    // A user can run out of inotify instances, and an old kernel has no pidfd.
    const bool must_poll = !*closings || step.fd() < 0;
    sys::wait_for(sources, must_poll ? std::optional(sys::deadline_in(Millis(100))) : std::nullopt);
    if (step.has_ended()) return std::nullopt;
    sys::drain(*closings);
  }
  sys::unlock_byte(file, turnstile_byte(order));
  std::ranges::sort(held);
  return held;
}

std::vector<sys::ProcessHandle> signal_family(pid_t step, int signal) {
  std::vector<sys::ProcessHandle> family;
  for (const pid_t pid : sys::families(sys::all_processes(), {step}, [](pid_t /*pid*/) { return false; })) {
    if (Result<sys::ProcessHandle> process = sys::ProcessHandle::open(pid)) family.push_back(*std::move(process));
  }
  for (const sys::ProcessHandle& process : family) process.send_signal(signal);
  return family;
}

void enforce_time_limit(const KeeperOrder& order, pid_t step_pid, const sys::ProcessHandle& step) {
  sys::tell(
      fmt::format("the step reached its time limit of {}", format_duration(order.time_limit.value_or(Seconds()))));
  const std::vector<sys::ProcessHandle> family = signal_family(step_pid, SIGTERM);
  const sys::Instant deadline = sys::deadline_in(order.kill_wait);
  for (const sys::ProcessHandle& process : family) process.wait(deadline);
  if (!step.has_ended()) signal_family(step_pid, SIGKILL);
  for (const sys::ProcessHandle& process : family) process.send_signal(SIGKILL);
  step.wait();
}

[[noreturn]] void keep(const KeeperOrder& order, const sys::ProcessId& step_id, int report_fd) {
  sys::set_process_name("berth-step");
  ::setsid();  // Ctrl-C is for the command.
  // The end of a pipe that stayed open here would keep its reader waiting.
  sys::Fd report(::dup2(report_fd, STDOUT_FILENO));
  ::close(STDIN_FILENO);
  sys::close_descriptors_from(STDERR_FILENO + 1);
  const Result<sys::ProcessHandle> step = sys::ProcessHandle::open(step_id);
  if (!step) ::_exit(0);

  const Result<sys::Fd> file = sys::open_file(order.file, O_RDWR);
  const std::optional<Positions> held = file ? claim_cards(order, *file, *step) : std::nullopt;
  if (held && sys::write_all(report.get(), encode(*held), "")) {
    report.close();
    const auto deadline = order.time_limit ? std::optional(sys::deadline_in(*order.time_limit)) : std::nullopt;
    if (!step->wait(deadline)) enforce_time_limit(order, step_id.pid, *step);
  }
  ::_exit(0);
}

}  // namespace

Result<Positions> start_keeper(const KeeperOrder& order) {
  const sys::ProcessId self = sys::identify(::getpid());
  sys::Pipe report = TRY(sys::make_pipe());
  const pid_t child = ::fork();
  if (child < 0) return os_error(errno, "start", "the step");
  if (child == 0) {
    // A grandchild, so that the command finds no child that it did not start.
    if (::fork() == 0) keep(order, self, report.write.get());
    ::_exit(0);
  }
  sys::reap(child);
  report.write.close();
  std::optional<Positions> held = decode<Positions>(TRY(sys::read_all(report.read.get(), "the step's cards")));
  if (!held) return fail("the step got no cards, because its job is ending");
  return *std::move(held);
}

}  // namespace berth::queue
