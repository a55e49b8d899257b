#include "queue/supervisor/supervisor.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>

#include "queue/channel.h"
#include "queue/supervisor/running_job.h"
#include "queue/supervisor/stragglers.h"
#include "sys/files.h"
#include "sys/signals.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

namespace berth::queue {
namespace {

// These pass, so the job waits again instead of failing.
bool is_shortage(const Error& error) {
  return error.code == ENOSPC || error.code == EDQUOT || error.code == EAGAIN || error.code == ENOMEM ||
         error.code == EMFILE || error.code == ENFILE;
}

// The result exists nowhere else, so this does not give up.
void record(const AttemptFile& attempt, const Outcome& outcome) {
  const Ending ending{.time = sys::now(), .outcome = outcome};
  while (!attempt.mark_end(ending)) sys::sleep_for(Seconds(1));
}

void clear_away(const Home& home, const Order& order, AllocationFile& allocation) {
  allocation.withdraw(home.allocation_file(order.job));
  if (!order.launch || !order.launch->payload.work.script.empty()) ::unlink(home.script_file(order.job).c_str());
  // The kernel can count a process as a member for a moment after it has left the list.
  for (int tries = 0; !order.cgroup.remove() && tries < 500; ++tries) sys::sleep_for(Millis(2));
}

struct Handover {
  AttemptFile attempt;
  Channel client;
  std::vector<sys::Fd> streams;
  std::vector<sys::Fd> held;
};

Result<Handover> sort_descriptors(const Order& order, std::vector<sys::Fd> all) {
  const bool attached = order.launch && order.launch->payload.attachment != Attachment::kNone;
  const std::size_t first_held = attached ? 5 : 1;
  if (all.size() < first_held) return fail("an order came without its descriptors");
  Handover handover{.attempt = AttemptFile(std::move(all[0]))};
  if (attached) handover.client = Channel(std::move(all[1]));
  for (std::size_t i = attached ? 2 : 1; i < all.size(); ++i)
    (i < first_held ? handover.streams : handover.held).push_back(std::move(all[i]));
  return handover;
}

// Fails only if the job has not started and may wait again.
Result<Outcome> carry_out(const Home& home, const Order& order, Handover& handover, AllocationFile& allocation,
                          const sys::Fd& signals) {
  sys::drain(signals);  // Those were about an earlier job, or about what the file says now.
  const Attempt attempt = handover.attempt.read();
  if (!order.launch) {
    end_stragglers(home, order, attempt.process);
    return Outcome{.state = JobState::kLost, .reason = "its supervisor was killed, so berth ended what was left of it"};
  }
  if (attempt.cancelled_by) return lifecycle::cancelled_by(*attempt.cancelled_by);
  RunningJob job(home, order.cgroup, *order.launch, handover.attempt, handover.client, signals);
  Result<> started = job.start(handover.streams, allocation);
  handover.streams.clear();  // A reader of the job's output must see its end when the job closes it.
  if (started) return job.run_to_end();
  if (is_shortage(started.error()) && !handover.attempt.read().started) return Failure(std::move(started.error()));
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
    Channel client;
    Result<Outcome> outcome;
    {
      Handover handover = TRY(sort_descriptors(*order, daemon.take_descriptors()));
      outcome = carry_out(home, *order, handover, allocation, signals);
      clear_away(home, *order, allocation);
      handover.held.clear();
      if (outcome) record(handover.attempt, *outcome);
      client = std::move(handover.client);
    }
    // A child that is left is a daemon that the job started. It must not be mistaken for part of the next job.
    const bool can_go_on = ::waitpid(-1, nullptr, WNOHANG) < 0;
    // The daemon hears first, so that a command run straight after `berth run` finds the job ended.
    const bool daemon_heard = can_go_on && daemon.send(Idle{.obstacle = outcome ? "" : outcome.error().message});
    if (!daemon_heard) daemon.release();
    if (outcome && client.socket())
      static_cast<void>(client.send(Reply(Ended{.outcome = *outcome}), {}, sys::steady_now()));
    if (!daemon_heard) {
      order->cgroup.parent().remove_if_unused();
      break;
    }
  }
  return {};
}

}  // namespace berth::queue
