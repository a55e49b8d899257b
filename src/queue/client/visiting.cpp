#include "queue/client/visiting.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "queue/client/relay.h"
#include "sys/environment.h"
#include "sys/host.h"
#include "sys/sockets.h"
#include "sys/terminal.h"
#include "sys/waiting.h"

namespace berth::queue {
namespace {

struct Guest {
  Channel channel;
  Entering entering;
};

Result<Guest> call_guest(Client& client, const JobId& task) {
  constexpr Millis kAskAgainAfter{250};
  const std::int32_t ticket = static_cast<std::int32_t>(sys::random_number() % INT32_MAX) + 1;
  const sys::Fd listener = TRY(sys::listen_at(visit_address(ticket)));
  for (const sys::Instant deadline = sys::deadline_in(Seconds(60)); sys::steady_now() < deadline;) {
    const auto entering = TRY(client.call<Entering>(Enter{.task = task, .ticket = ticket}));
    if (!sys::wait_readable(listener.get(), sys::deadline_in(kAskAgainAfter))) continue;
    // Anybody can connect to such an address.
    while (Result<sys::Fd> socket = sys::accept_from(listener)) {
      if (TRY(sys::peer_of(*socket)).credentials.uid == entering.uid)
        return Guest{.channel = Channel(*std::move(socket)), .entering = entering};
    }
  }
  return fail("job {} has not answered for a minute", to_string(task))
      .help("it cannot be reached from a container that has a network of its own");
}

}  // namespace

Result<int> visit_job(Client& client, Visit visit) {
  Guest guest = TRY(call_guest(client, visit.task));
  visit.task = guest.entering.task;
  if (guest.entering.uid != ::geteuid()) {
    // The program runs as the job's owner, who must get neither root's secrets nor a way to read root's keys.
    visit.environment.reset();
    if (!visit.has_terminal && (::isatty(STDIN_FILENO) + ::isatty(STDOUT_FILENO) + ::isatty(STDERR_FILENO)) > 0)
      return fail("job {} is another user's, and must not be given your terminal itself", to_string(visit.task))
          .help("leave standard input on the terminal for `berth attach`, or redirect all three streams");
  }
  if (const std::string kind = sys::variable("TERM"); visit.has_terminal && !kind.empty())
    visit.variables.push_back("TERM=" + kind);
  LentStreams streams = TRY(lend_streams(visit.has_terminal));
  TRY(guest.channel.send(visit, streams.descriptors));
  const RelayEnd end = TRY(relay(guest.channel, std::move(streams.pty.master)));
  if (!end.outcome) return fail("job {} has ended", to_string(visit.task));
  const int code = exit_code_after(*end.outcome, end.was_interrupted);
  if (!end.outcome->reason.empty()) sys::tell(fmt::format("job {} {}", to_string(visit.task), end.outcome->reason));
  return code;
}

}  // namespace berth::queue
