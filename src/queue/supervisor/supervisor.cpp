#include "queue/supervisor/supervisor.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "queue/channel.h"
#include "queue/supervisor/running_job.h"
#include "queue/supervisor/stragglers.h"
#include "sys/files.h"
#include "sys/foreign_fd.h"
#include "sys/signals.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

namespace berth::queue {
namespace {

// These pass, so the job waits again instead of failing. So does the loss of a folder of the home, which the daemon
// makes again.
bool is_shortage(const Error& error, const Home& home) {
  if (error.code == ENOENT || error.code == ENOTDIR)
    return !sys::exists(home.run_folder() + "/.") || !sys::exists(home.logs_folder() + "/.");
  constexpr std::array kCodes = {ENOSPC, EDQUOT, EAGAIN, ENOMEM, EMFILE, ENFILE};
  return std::ranges::count(kCodes, error.code) > 0;
}

void clear_away(const Home& home, const Order& order, AllocationFile& allocation) {
  const std::string path = home.allocation_file(order.job);
  if (!order.launch || allocation.has_grown())
    static_cast<void>(std::rename(path.c_str(), home.steps_file(order.job).c_str()));
  allocation.withdraw(path);
  if (!order.launch || !order.launch->payload.work.script.empty()) ::unlink(home.script_file(order.job).c_str());
  order.cgroup.remove_patiently();
}

// The owner's end of an attached job. Closing these could take as long as the owner likes (see sys/foreign_fd.h).
struct AttachedClient {
  Channel connection;
  sys::Fd parked_streams;

  // If not, only this process's exit closes them, which does not linger.
  bool can_be_closed() const {
    if (!connection.socket()) return true;
    return connection.descriptors_held() == 0 && sys::seal_and_find_empty(connection.socket()) &&
           sys::seal_and_find_empty(parked_streams);
  }
};

struct Handover {
  OwnAttempt attempt;
  std::vector<sys::Fd> held;
};

Result<Handover> sort_descriptors(const Home& home, const Order& order, std::vector<sys::Fd> all,
                                  AttachedClient& client) {
  const bool attached = order.launch && order.launch->payload.attachment != Attachment::kNone;
  const std::size_t first_held = attached ? 3 : 1;
  if (all.size() < first_held) return fail("an order came without its descriptors");
  Handover handover{.attempt = OwnAttempt(AttemptFile(std::move(all[0])), home.attempt_file(order.job))};
  if (attached) client = {.connection = Channel(std::move(all[1])), .parked_streams = std::move(all[2])};
  for (std::size_t i = first_held; i < all.size(); ++i) handover.held.push_back(std::move(all[i]));
  return handover;
}

Outcome sweep(const Home& home, const Order& order, const OwnAttempt& attempt) {
  end_stragglers(home, order, attempt.file().read().process);
  // Without a cgroup, a process that has set out to hide cannot be found.
  return {.state = JobState::kLost,
          .reason = order.cgroup.confines() ? "its supervisor was killed, so berth ended what was left of it"
                                            : "its supervisor was killed, so berth ended what it could find of it"};
}

// Fails only if the job has not started and may wait again.
Result<Outcome> carry_out(const Home& home, const Order& order, const OwnAttempt& attempt, AttachedClient& client,
                          AllocationFile& allocation, const sys::Fd& signals) {
  sys::drain(signals);  // Those were about an earlier job, or about what the file says now.
  if (!order.launch) return sweep(home, order, attempt);
  const Attempt asked = attempt.file().read();
  if (asked.requests.cancelled_by) return lifecycle::cancelled_by(*asked.requests.cancelled_by);
  if (asked.requests.requeued_by) return lifecycle::requeued_by(*asked.requests.requeued_by);
  if (asked.requests.preempted) return lifecycle::preempted(*asked.requests.preempted);
  RunningJob job(home, order.cgroup, *order.launch, attempt, client.connection, signals);
  Result<> started = job.start(client.parked_streams, allocation, asked);
  if (started) return job.run_to_end();
  if (is_shortage(started.error(), home) && !attempt.file().read().started) return Failure(std::move(started.error()));
  return Outcome{.state = JobState::kFailed, .reason = started.error().message};
}

}  // namespace

Result<> supervise(const Home& home) {
  sys::begin_as_helper("berth-job");
  // Orphans of the job become this process's children, so that none is overlooked where there is no cgroup.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  // The last three are dropped: at a shutdown the job gets its own TERM, and its exit is still worth recording.
  const sys::Fd signals = TRY(sys::catch_signals({SIGCHLD, kWakeSignal, SIGTERM, SIGHUP, SIGINT}));
  ::fcntl(sys::kLinkFd, F_SETFD, FD_CLOEXEC);
  Channel daemon{sys::Fd(sys::kLinkFd)};

  AllocationFile allocation;
  while (const Result<Order> order = daemon.receive<Order>()) {
    AttachedClient client;
    Result<Outcome> outcome;
    {
      Handover handover = TRY(sort_descriptors(home, *order, daemon.take_descriptors(), client));
      outcome = carry_out(home, *order, handover.attempt, client, allocation, signals);
      clear_away(home, *order, allocation);
      handover.held.clear();
      if (outcome) handover.attempt.record(*outcome);
    }
    const bool can_close_client = client.can_be_closed();
    // A child that is left is a daemon that the job started. It must not be mistaken for part of the next job.
    const bool can_go_on = ::waitpid(-1, nullptr, WNOHANG) < 0;
    // The daemon hears first, so that a command run straight after `berth run` finds the job ended.
    const Idle idle{.obstacle = outcome ? "" : outcome.error().message, .is_leaving = !can_close_client};
    const bool daemon_heard = can_go_on && daemon.send(idle);
    if (!daemon_heard) daemon.release();
    if (outcome && client.connection.socket())
      static_cast<void>(client.connection.send(Reply(Ended{.outcome = *outcome}), {}, sys::steady_now()));
    if (!daemon_heard) order->cgroup.parent().remove_if_unused();
    if (!can_close_client) {
      allocation.discard();
      ::_exit(0);
    }
    if (!daemon_heard) break;
  }
  return {};
}

}  // namespace berth::queue
