#include "queue/client/attached.h"

#include "sys/signals.h"

namespace berth::queue {
namespace {

int conclude(JobNumber number, const Outcome& outcome, bool interrupted, const Narrator& narrator) {
  const int code = exit_code_after(outcome, interrupted);
  narrator.ended(number, outcome);
  return code;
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
    const RelayEnd end = TRY(relay(client.channel(), std::exchange(master, {})));
    if (end.outcome) return conclude(number, *end.outcome, end.was_interrupted, narrator);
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
  LentStreams streams = TRY(lend_streams(terminal));
  submission.attachment = terminal ? Attachment::kTerminal : Attachment::kStreams;
  TRY(client.ask(std::move(submission), streams.descriptors));
  return stay_with_job(client, std::move(streams.pty.master), narrator);
}

}  // namespace berth::queue
