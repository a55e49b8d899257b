#include "sys/signals.h"

#include <sys/signalfd.h>

#include <cerrno>

#include "base/signal_names.h"

namespace berth::sys {
namespace {

sigset_t set_of(const std::vector<int>& signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  return set;
}

}  // namespace

Result<Fd> catch_signals(const std::vector<int>& signals) {
  const sigset_t set = set_of(signals);
  // If this is ignored, as a parent can leave it, the kernel discards the exit status of every child.
  if (::sigismember(&set, SIGCHLD) == 1) static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  ::sigprocmask(SIG_BLOCK, &set, nullptr);
  Fd caught(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!caught) return os_error(errno, "catch", "signals");
  return caught;
}

std::optional<QueuedSignal> next_signal_with_value(const Fd& caught) {
  signalfd_siginfo info{};
  if (::read(caught.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return QueuedSignal{.signal = static_cast<int>(info.ssi_signo),
                      .value = info.ssi_code == SI_QUEUE ? info.ssi_int : 0};
}

std::optional<int> next_signal(const Fd& caught) {
  const std::optional<QueuedSignal> next = next_signal_with_value(caught);
  if (!next) return std::nullopt;
  return next->signal;
}

void ignore_signal(int signal) { static_cast<void>(std::signal(signal, SIG_IGN)); }

bool is_ignored(int signal) {
  struct sigaction action{};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void unblock_signals() {
  const sigset_t none = set_of({});
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

void reset_signals() {
  for (int signal = 1; signal <= SIGSYS; ++signal) static_cast<void>(std::signal(signal, SIG_DFL));
  unblock_signals();
}

void suffer_signal(int signal) {
  const sigset_t set = set_of({signal});
  sigset_t before;
  ::sigprocmask(SIG_UNBLOCK, &set, &before);
  ::kill(::getpid(), signal);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
}

std::string signal_name(int signal) {
  const std::string_view name = signal_abbreviation(signal);
  return name.empty() ? fmt::format("signal {}", signal) : fmt::format("SIG{}", name);
}

}  // namespace berth::sys
