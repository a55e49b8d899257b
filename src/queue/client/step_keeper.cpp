#include "queue/client/step_keeper.h"

#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/codec.h"
#include "sys/files.h"
#include "sys/locks.h"
#include "sys/process.h"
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
std::optional<Positions> claim_cards(const KeeperOrder& order, const sys::Fd& file, const sys::Fd& step) {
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
    std::array<pollfd, 2> sources = {{{.fd = step.get(), .events = POLLIN}, {.fd = closings->get(), .events = POLLIN}}};
    // A user can run out of inotify instances.
    sys::wait_for(sources, *closings ? std::nullopt : std::optional(sys::deadline_in(Millis(100))));
    if (sources[0].revents != 0) return std::nullopt;
    sys::drain(*closings);
  }
  sys::unlock_byte(file, turnstile_byte(order));
  std::ranges::sort(held);
  return held;
}

std::vector<sys::Fd> signal_family(pid_t step, int signal) {
  std::vector<sys::Fd> family;
  for (const pid_t pid : sys::families(sys::all_processes(), {step}, [](pid_t /*pid*/) { return false; })) {
    if (Result<sys::Fd> process = sys::open_process(pid)) family.push_back(*std::move(process));
  }
  for (const sys::Fd& process : family) sys::send_signal(process, signal);
  return family;
}

void enforce_time_limit(const KeeperOrder& order, pid_t step_pid, const sys::Fd& step) {
  sys::tell(
      fmt::format("the step reached its time limit of {}", format_duration(order.time_limit.value_or(Seconds()))));
  const std::vector<sys::Fd> family = signal_family(step_pid, SIGTERM);
  const sys::Instant deadline = sys::deadline_in(order.kill_wait);
  for (const sys::Fd& process : family) sys::wait_readable(process.get(), deadline);
  if (!sys::is_readable(step.get())) signal_family(step_pid, SIGKILL);
  for (const sys::Fd& process : family) sys::send_signal(process, SIGKILL);
  sys::wait_readable(step.get());
}

[[noreturn]] void keep(const KeeperOrder& order, pid_t step_pid, int step_fd, int report_fd) {
  sys::set_process_name("berth-step");
  ::setsid();  // Ctrl-C is for the command.
  // The end of a pipe that stayed open here would keep its reader waiting.
  const sys::Fd step(::dup2(step_fd, STDIN_FILENO));
  sys::Fd report(::dup2(report_fd, STDOUT_FILENO));
  ::closefrom(STDERR_FILENO + 1);

  const Result<sys::Fd> file = sys::open_file(order.file, O_RDWR);
  const std::optional<Positions> held = file ? claim_cards(order, *file, step) : std::nullopt;
  if (held && sys::write_all(report.get(), encode(*held), "")) {
    report.close();
    const auto deadline = order.time_limit ? std::optional(sys::deadline_in(*order.time_limit)) : std::nullopt;
    if (!sys::wait_readable(step.get(), deadline)) enforce_time_limit(order, step_pid, step);
  }
  ::_exit(0);
}

}  // namespace

Result<Positions> start_keeper(const KeeperOrder& order) {
  const pid_t self = ::getpid();
  const sys::Fd step = TRY(sys::open_process(self));
  sys::Pipe report = TRY(sys::make_pipe());
  const pid_t child = ::fork();
  if (child < 0) return os_error(errno, "start", "the step");
  if (child == 0) {
    // A grandchild, so that the command finds no child that it did not start.
    if (::fork() == 0) keep(order, self, step.get(), report.write.get());
    ::_exit(0);
  }
  sys::reap(child);
  report.write.close();
  std::optional<Positions> held = decode<Positions>(TRY(sys::read_all(report.read.get(), "the step's cards")));
  if (!held) return fail("the step got no cards, because its job is ending");
  return *std::move(held);
}

}  // namespace berth::queue
