#include "queue/client/logs.h"

#include <sys/inotify.h>

#include <array>
#include <cerrno>

#include "sys/files.h"
#include "sys/terminal.h"
#include "sys/users.h"
#include "sys/waiting.h"

namespace berth::queue {
namespace {

Result<> follow_to_end(Client& client, const JobId& job, const std::string& path, Tail& tail) {
  const sys::Fd changes = sys::watch_path(sys::parent_of(path), IN_CREATE | IN_MODIFY).value_or(sys::Fd());
  TRY(client.ask(Await{.job = job}));
  while (!TRY(client.poll())) {
    TRY(tail.copy_new());
    std::array<pollfd, 2> sources = {
        {{.fd = client.channel().fd(), .events = POLLIN}, {.fd = changes.get(), .events = POLLIN}}};
    // The folder may not be readable, and a user can run out of inotify instances.
    sys::wait_for(sources, changes ? std::nullopt : std::optional(sys::deadline_in(Millis(250))));
    sys::drain(changes);
  }
  return {};
}

}  // namespace

Result<Tail> output_file(Client& client, const JobId& job, Stream stream) {
  const Location location = TRY(client.call<Location>(Locate{.job = job}));
  const std::string& path = stream == Stream::kOutput || location.errors.empty() ? location.output : location.errors;
  if (!location.started || path.empty()) return fail("job {} has no output file", to_string(job));
  return Tail(path, sys::Credentials{.uid = location.uid, .gid = location.gid});
}

Result<> show_logs(Client& client, const JobId& job, const LogOptions& options) {
  const bool follow = options.follow;
  const std::string name = "job " + to_string(job);
  Location location = TRY(client.call<Location>(Locate{.job = job}));
  client.be_patient();
  while (follow && location.outcome.state == JobState::kPending) {
    TRY(client.call<Tally>(Await{.job = job, .only_start = true}));
    location = TRY(client.call<Location>(Locate{.job = job}));
  }
  if (location.outcome.state == JobState::kPending) {
    sys::tell(fmt::format("{} has not started; `berth logs -f {}` waits for it", name, to_string(job)));
    return {};
  }
  if (!location.started) return fail("{} never started: {}", name, describe(location.outcome));
  if (location.output.empty())
    return fail("{} ran attached, so its output went to that command and was not kept", name);

  Tail tail(location.output, sys::Credentials{.uid = location.uid, .gid = location.gid});
  tail.keep_to_last(options.lines);
  if (follow && !has_ended(location.outcome.state)) {
    TRY(follow_to_end(client, job, location.output, tail));
    location = TRY(client.call<Location>(Locate{.job = job}));
  }
  TRY(tail.copy_new());
  if (tail.found() || !has_ended(location.outcome.state)) return {};
  return os_error(ENOENT, "read", location.output).help(fmt::format("{} is {}", name, describe(location.outcome)));
}

}  // namespace berth::queue
