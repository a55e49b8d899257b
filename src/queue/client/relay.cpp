#include "queue/client/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

#include "queue/client/terminal_relay.h"
#include "queue/protocol.h"
#include "sys/files.h"
#include "sys/signals.h"
#include "sys/waiting.h"

namespace berth::queue {
namespace {

constexpr int kTimeoutExitCode = 124;

class Relay {
 public:
  Relay(Channel& other_end, sys::Fd master) : other_end_(other_end) {
    if (master) relay_.emplace(std::move(master));
  }

  Result<std::optional<Outcome>> follow() {
    std::vector<int> wanted = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP, SIGUSR1, SIGUSR2};
    std::erase_if(wanted, sys::is_ignored);  // As under nohup.
    wanted.push_back(SIGWINCH);
    const sys::Fd signals = TRY(sys::catch_signals(wanted));
    if (relay_) relay_->resize();
    for (;;) {
      const Result<std::optional<Reply>> reply = other_end_.poll<Reply>();
      if (!reply) return std::nullopt;
      if (const std::optional<Reply>& message = *reply; message && std::holds_alternative<Ended>(*message))
        return std::get<Ended>(*message).outcome;
      std::array<pollfd, 4> sources = {
          {{.fd = other_end_.fd(), .events = POLLIN}, {.fd = signals.get(), .events = POLLIN}, {.fd = -1}, {.fd = -1}}};
      if (relay_) relay_->fill(sources[2], sources[3]);
      sys::wait_for(sources);
      while (const std::optional<int> signal = sys::next_signal(signals)) pass_on(*signal);
      if (relay_ && !relay_->move(sources[2], sources[3])) cancel();
    }
  }

  [[nodiscard]] bool was_interrupted() const { return interrupted_; }

 private:
  void cancel() {
    if (relay_) relay_->hang_up();
    ::shutdown(other_end_.fd(), SHUT_WR);
  }

  void forward(int signal) { static_cast<void>(other_end_.send(Forward{.signal = signal})); }

  void pass_on(int signal) {
    if (signal == SIGTERM || signal == SIGHUP) {
      cancel();
    } else if (signal == SIGWINCH && relay_) {
      relay_->resize();
    } else if (signal == SIGTSTP) {
      forward(SIGSTOP);  // The kernel drops TSTP for a job that has no terminal of its own.
      sys::suffer_signal(SIGTSTP);
      forward(SIGCONT);
    } else {
      interrupted_ = interrupted_ || signal == SIGINT;
      forward(signal);
    }
  }

  Channel& other_end_;
  std::optional<TerminalRelay> relay_;
  bool interrupted_ = false;
};

}  // namespace

Result<LentStreams> lend_streams(bool terminal) {
  LentStreams streams{.descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}};
  if (terminal) {
    streams.pty = TRY(sys::open_pty(STDIN_FILENO));
    // Output that is redirected goes straight there.
    for (int& stream : streams.descriptors) stream = ::isatty(stream) == 1 ? streams.pty.slave.get() : stream;
  } else if (sys::in_background_of(STDIN_FILENO)) {
    // The program is in another session, so the kernel would not stop it from taking keys meant for the shell.
    streams.nothing = TRY(sys::open_file("/dev/null", O_RDONLY));
    streams.descriptors[0] = streams.nothing.get();
  }
  return streams;
}

Result<RelayEnd> relay(Channel& other_end, sys::Fd master) {
  Relay running(other_end, std::move(master));
  std::optional<Outcome> outcome = TRY(running.follow());
  return RelayEnd{.outcome = std::move(outcome), .was_interrupted = running.was_interrupted()};
}

int exit_code_after(const Outcome& outcome, bool was_interrupted) {
  if (was_interrupted && outcome.signal == SIGINT) sys::suffer_signal(SIGINT);
  const int code = outcome.exit_code.value_or(kNotRunExitCode);
  if (code != 0 || outcome.state == JobState::kCompleted) return code;
  // The command took TERM gracefully, but its work is not done.
  return outcome.state == JobState::kTimeout ? kTimeoutExitCode : kNotRunExitCode;
}

}  // namespace berth::queue
