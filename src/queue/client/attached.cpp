#include "queue/client/attached.h"

#include <sys/socket.h>

#include <array>

#include "queue/client/terminal_relay.h"
#include "sys/files.h"
#include "sys/signals.h"
#include "sys/waiting.h"

namespace berth::queue {
namespace {

constexpr int kTimeoutExitCode = 124;

// The running job, as its command sees it.
class AttachedJob {
 public:
  AttachedJob(Channel& supervisor, sys::Fd master) : supervisor_(supervisor) {
    if (master) relay_.emplace(std::move(master));
  }

  // Nothing if the supervisor went away without saying how the job ended.
  Result<std::optional<Outcome>> follow() {
    std::vector<int> wanted = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP, SIGUSR1, SIGUSR2};
    std::erase_if(wanted, sys::is_ignored);  // As under nohup.
    wanted.push_back(SIGWINCH);
    const sys::Fd signals = TRY(sys::catch_signals(wanted));
    if (relay_) relay_->resize();
    for (;;) {
      const Result<std::optional<Reply>> reply = supervisor_.poll<Reply>();
      if (!reply) return std::nullopt;
      if (const std::optional<Reply>& message = *reply; message && std::holds_alternative<Ended>(*message))
        return std::get<Ended>(*message).outcome;
      std::array<pollfd, 4> sources = {{{.fd = supervisor_.fd(), .events = POLLIN},
                                        {.fd = signals.get(), .events = POLLIN},
                                        {.fd = -1},
                                        {.fd = -1}}};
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
    ::shutdown(supervisor_.fd(), SHUT_WR);
  }

  void forward(int signal) { static_cast<void>(supervisor_.send(Forward{.signal = signal})); }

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

  Channel& supervisor_;
  std::optional<TerminalRelay> relay_;
  bool interrupted_ = false;
};

int exit_code_of(const Outcome& outcome) {
  const int code = outcome.exit_code.value_or(kNotRunExitCode);
  if (code != 0 || outcome.state == JobState::kCompleted) return code;
  // The command took TERM gracefully, but its work is not done.
  return outcome.state == JobState::kTimeout ? kTimeoutExitCode : kNotRunExitCode;
}

int conclude(JobNumber number, const Outcome& outcome, bool interrupted, const Narrator& narrator) {
  // Dying of the signal lets a shell stop its loop.
  if (interrupted && outcome.signal == SIGINT) sys::suffer_signal(SIGINT);
  narrator.ended(number, outcome);
  return exit_code_of(outcome);
}

void announce(const Accepted& accepted) {
  for (const std::string& notice : accepted.notices) sys::tell(notice);
  if (!accepted.reason.empty()) sys::tell(fmt::format("job {} is waiting ({})", accepted.number, accepted.reason));
}

// Until the job starts, a signal simply ends this process, and the closed connection cancels the job.
Result<int> stay_with_job(Client& client, sys::Fd master, const Narrator& narrator) {
  JobNumber number = 0;
  bool has_waited = false;
  for (;;) {
    const Reply reply = TRY(client.receive_any());
    if (const auto* const ended = std::get_if<Ended>(&reply)) return conclude(number, ended->outcome, false, narrator);
    if (const auto* const accepted = std::get_if<Accepted>(&reply); accepted != nullptr && number == 0) {
      number = accepted->number;
      client.be_patient();
      narrator.accepted(*accepted);
      has_waited = !accepted->reason.empty();
    }
    const auto* const started = std::get_if<Started>(&reply);
    if (started == nullptr) continue;
    narrator.started(number, *started, has_waited);
    std::optional<AttachedJob> attached_job(std::in_place, client.channel(), std::exchange(master, {}));
    const std::optional<Outcome> outcome = TRY(attached_job->follow());
    const bool interrupted = attached_job->was_interrupted();
    attached_job.reset();  // Gives the terminal back.
    if (outcome) return conclude(number, *outcome, interrupted, narrator);
    sys::reset_signals();  // The daemon will say what became of it.
  }
}

}  // namespace

Narrator berths_narrator(bool terminal) {
  return {.accepted = announce,
          .started =
              [terminal](JobNumber number, const Started& started, bool has_waited) {
                if (terminal || has_waited)
                  sys::tell(fmt::format("job {} has started with {}", number, name_cards(started.gpus)));
              },
          .ended =
              [](JobNumber number, const Outcome& outcome) {
                if (!outcome.reason.empty() && outcome.signal != SIGPIPE)
                  sys::tell(fmt::format("job {} {}", number, describe(outcome)));
              }};
}

Result<int> run_attached(Client& client, Submit submission, bool terminal, const Narrator& narrator) {
  std::vector<int> streams = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  sys::Pty pty;
  sys::Fd nothing;
  if (terminal) {
    pty = TRY(sys::open_pty(STDIN_FILENO));
    // Output that is redirected goes straight there.
    for (int& stream : streams) stream = ::isatty(stream) == 1 ? pty.slave.get() : stream;
  } else if (sys::in_background_of(STDIN_FILENO)) {
    // The job is in another session, so the kernel would not stop it from taking keys meant for the shell.
    nothing = TRY(sys::open_file("/dev/null", O_RDONLY));
    streams[0] = nothing.get();
  }
  submission.attachment = terminal ? Attachment::kTerminal : Attachment::kStreams;
  TRY(client.ask(std::move(submission), streams));
  return stay_with_job(client, std::move(pty.master), narrator);
}

}  // namespace berth::queue
