#include "queue/daemon/daemon.h"

#include "queue/daemon/commands.h"
#include "queue/daemon/reports.h"
#include "queue/daemon/watch.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr Millis kEndingsWait{50};
constexpr Millis kRetryAfterShortage{1000};
// Keeps a supervisor that dies every time from making the daemon spin, and a task from being placed again in the very
// turn that puts it back.
constexpr Millis kRetryAfterFalseStart{20};

template <class T, class... Others>
constexpr bool kIsOneOf = (std::is_same_v<T, Others> || ...);

template <class T>
Reply as_reply(Result<T> result) {
  return result ? Reply(*std::move(result)) : Reply(Refusal{std::move(result.error())});
}

bool looks_at_cards(const Call& call) {
  const auto* const question = std::get_if<Explain>(&call.body);
  return std::holds_alternative<ListGpus>(call.body) || (question != nullptr && question->resources.gpus > 0);
}

Result<> check_size(const Call& call) {
  const auto* const change = std::get_if<Change>(&call.body);
  const auto* const check = std::get_if<CheckJobs>(&call.body);
  if ((change == nullptr || change->jobs.size() <= kMostArrayTasks) &&
      (check == nullptr || check->jobs.size() <= kMostArrayTasks))
    return {};
  return fail("one command may name up to {} jobs", kMostArrayTasks).help("an array's id stands for all of its tasks");
}

Result<> check_simulation(const State& state, const Call& call) {
  if (call.simulate.empty() || call.simulate == state.simulate) return {};
  return fail("BERTH_SIMULATE is {}, but the queue in {} is running with {}", quote(call.simulate), state.home.folder(),
              state.simulate.empty() ? "the real cards" : quote(state.simulate))
      .help("use another BERTH_HOME, or run `berth stop` first");
}

}  // namespace

Daemon::Daemon(State& state, sys::Fd listener, std::uint64_t descriptor_limit)
    : state_(state),
      server_(state.loop, std::move(listener), descriptor_limit,
              {.called =
                   [this](const Caller& caller, Call call, std::vector<sys::Fd> descriptors) {
                     hear(caller, std::move(call), std::move(descriptors));
                   },
               .hung_up = [this](SessionId session) { hung_up(session); }}) {}

void Daemon::hear(const Caller& caller, Call call, std::vector<sys::Fd> descriptors) {
  if (const Result<> matches = check_simulation(state_, call).and_then([&] { return check_size(call); }); !matches) {
    server_.reply(caller.session, Refusal{matches.error()});
  } else if (auto* const submission = std::get_if<Submit>(&call.body)) {
    hear_submit(caller, std::move(*submission), std::move(descriptors));
  } else if (const auto* const alteration = std::get_if<Change>(&call.body)) {
    pending_.push_back({.session = caller.session, .reply = change(state_, caller, *alteration)});
  } else if (const auto* const pruning = std::get_if<Forget>(&call.body)) {
    pending_.push_back(
        {.session = caller.session, .reply = as_reply(forget(state_, caller, *pruning).map([] { return Done(); }))});
  } else if (const auto* const service = std::get_if<SetDrained>(&call.body)) {
    server_.reply(caller.session, as_reply(set_drained(state_, caller, *service).map([] { return Done(); })));
  } else {
    if (looks_at_cards(call)) state_.cards.refresh();
    questions_.push_back({.caller = caller, .call = std::move(call)});
  }
}

void Daemon::hear_submit(const Caller& caller, Submit call, std::vector<sys::Fd> descriptors) {
  const bool attached = call.attachment != Attachment::kNone;
  const Resources asked = call.request.resources;
  const Result<JobNumber> number = attached && descriptors.size() != 3 ? fail("an attached job needs its three streams")
                                                                       : submit(state_, caller, std::move(call));
  if (!number) return server_.reply(caller.session, Refusal{number.error()});
  if (attached) attachments_.add(*number, caller.session, std::move(descriptors));
  pending_.push_back(
      {.session = caller.session, .reply = Accepted{.number = *number}, .user = caller.uid(), .asked = asked});
}

void Daemon::hung_up(SessionId session) {
  attachments_.hung_up(session);
  const auto gone = [session](const Question& question) { return question.caller.session == session; };
  std::erase_if(questions_, gone);
  std::erase_if(awaiting_, [&](const auto& entry) { return gone(entry.second); });
}

void Daemon::pause(Millis delay, const std::string& obstacle) {
  if (!obstacle.empty() && obstacle != state_.obstacle)
    sys::tell(fmt::format("{} no job can start: {}", format_utc(sys::now()), obstacle));
  state_.obstacle = obstacle;
  pause_ = state_.loop.after(delay, [] {});
}

// Returns the tasks that it has found to be over.
std::vector<JobId> Daemon::decide(std::vector<Placed>& placed) {
  std::vector<JobId> concluded;
  state_.care.tend();
  note_use(state_);
  for (const auto& [id, over] : state_.runner.over()) {
    if (!over.ending) {
      concluded.push_back(id);
      state_.ledger.put_back(id);
      pause(over.obstacle.empty() ? kRetryAfterFalseStart : kRetryAfterShortage, over.obstacle);
      continue;
    }
    const Task& task = state_.ledger.running().at(id);
    const std::optional<Ending> ending = state_.care.judge(task, *over.ending);
    if (!ending) continue;
    concluded.push_back(id);
    // Its files must go before it is placed again.
    if (ending->outcome.state == JobState::kRequeued) pause(Millis(1), state_.obstacle);
    state_.ledger.finish(id, *ending, sched::weight_of(task.resources, state_.cards.node()));
  }
  attachments_.cancel_abandoned();
  state_.ledger.settle();
  // The time of day can be set meanwhile, so a long wait is taken in parts.
  if (const std::optional<Time> begin = state_.ledger.next_begin())
    next_begin_ = state_.loop.after(std::min<Millis>(*begin - sys::now(), Seconds(60)), [] {});
  if (keep_watch(state_) || pause_.active()) return concluded;
  if (const Result<> all_placed = place_jobs(state_, placed); !all_placed)
    pause(kRetryAfterShortage, all_placed.error().message);
  return concluded;
}

// An ending that frees nothing for anyone, and that nobody asks about, can share the next change's sync. It is safe in
// its attempt file meanwhile.
bool Daemon::can_put_off_endings() {
  const auto has_none = [](const auto& entry) { return entry.second == 0; };
  if (state_.runner.over().empty() || !pending_.empty() || !questions_.empty() || !awaiting_.empty() ||
      !std::ranges::all_of(state_.ledger.waiting_by_user(), has_none)) {
    endings_due_.reset();
    return false;
  }
  if (!endings_due_) endings_due_ = state_.loop.after(kEndingsWait, [] {});
  if (endings_due_->active()) return true;
  endings_due_.reset();
  return false;
}

Result<> Daemon::finish_turn(bool is_last) {
  if (!questions_.empty()) state_.runner.check_adopted();
  std::vector<Placed> placed;
  std::vector<JobId> concluded;
  // While the store refuses writes, only a caller's change is worth trying before the pause is over.
  if ((!store_failing_ || !pause_.active() || !pending_.empty()) && (is_last || !can_put_off_endings())) {
    concluded = decide(placed);
    const Result<> committed = state_.store.commit();
    store_failing_ = !committed;
    if (!committed) {
      pause(kRetryAfterShortage, committed.error().message);
      for (Pending& pending : pending_) pending.reply = Refusal{committed.error()};
      for (Placed& one : std::exchange(placed, {})) state_.runner.abandon(std::move(one.slot), one.order.job);
      concluded.clear();
      TRY(state_.ledger.load());
    }
  }
  if (!pause_.active()) state_.obstacle.clear();

  for (Pending& pending : std::exchange(pending_, {})) {
    if (auto* const accepted = std::get_if<Accepted>(&pending.reply)) complete(*accepted, pending.user, pending.asked);
    server_.reply(pending.session, pending.reply);
  }
  for (Placed& one : placed) launch(std::move(one));
  for (const JobId& id : concluded) state_.runner.forget(id, state_.ledger.is_waiting(id));
  state_.cards.unlock_all_but(state_.cards_in_use());
  answer_all();
  state_.publisher.publish_if_due();
  return {};
}

void Daemon::complete(Accepted& accepted, uid_t user, const Resources& asked) {
  if (const LiveJob* const live = state_.ledger.find(accepted.number)) {
    accepted.reason = live->held.empty() ? reason_for(state_, *live, Outlook(state_)) : "JobHeldUser";
    // It waits only for a look at the cards, which is not worth a word.
    if (state_.watch.delay.active() && state_.cards.is_refreshing() && is_among(accepted.reason, "Resources Priority"))
      accepted.reason.clear();
  }
  // Each is said once to each user whom it affects. `berth status` always says it.
  const auto notice = [&](const std::string& text) {
    if (state_.simulate.empty() && notices_given_.emplace(user, text).second) accepted.notices.push_back(text);
  };
  if (asked.gpu_share > 0 && notices_given_.emplace(user, "gpu-share").second)
    accepted.notices.emplace_back(
        "--gpu-share is not enforced: a job that takes more is reported, and can make the others run out");
  if (!state_.confinement.top.confines() && (asked.gpus > 0 || asked.memory > 0)) {
    notice(fmt::format("nothing is enforced, because {}: jobs are told their cards, and could open others",
                       state_.confinement.why_none));
  } else if (!state_.confinement.limits_memory && asked.memory > 0) {
    notice("--mem is counted but not enforced, because this machine has no cgroup v2 memory controller");
  }
}

void Daemon::launch(Placed placed) {
  std::vector<sys::Fd> client;
  std::vector<int> descriptors;
  if (const std::optional<Launch>& job = placed.order.launch) {
    if (job->payload.attachment != Attachment::kNone) client = attachments_.hand_over(placed.order.job.number);
    for (const sys::Fd& fd : client) descriptors.push_back(fd.get());
    for (const VisibleCard& grant : job->allocation.grants) descriptors.push_back(state_.cards.lock_of(grant.gpu));
    descriptors.push_back(state_.confinement.lease.get());
    std::erase(descriptors, -1);
  }
  state_.runner.launch(std::move(placed.slot), placed.order, descriptors);
}

void Daemon::answer_all() {
  for (const JobNumber job : state_.ledger.take_changed()) {
    state_.publisher.note_change();
    attachments_.review(job);
    for (auto at = awaiting_.lower_bound({job, 0}); at != awaiting_.end() && at->first.first == job;
         at = awaiting_.erase(at)) {
      questions_.push_back(std::move(at->second));
    }
  }
  Millis soonest = Millis::max();
  for (Question& question : std::exchange(questions_, {})) {
    const uid_t user = question.caller.uid();
    if (const Millis delay = server_.allowance().delay_for(user); delay > Millis(0)) {
      soonest = std::min(soonest, delay);
      questions_.push_back(std::move(question));
      continue;
    }
    const sys::Instant began = sys::steady_now();
    answer(std::move(question));
    server_.allowance().charge(user, began);
  }
  if (soonest < Millis::max()) next_answer_ = state_.loop.after(soonest, [] {});
}

void Daemon::answer(Question question) {
  const SessionId session = question.caller.session;
  if (looks_at_cards(question.call) && state_.cards.is_refreshing()) {
    questions_.push_back(std::move(question));
  } else if (const auto* const await = std::get_if<Await>(&question.call.body)) {
    const Result<std::optional<Tally>> tally = report(state_, question.caller, *await);
    if (!tally) return server_.reply(session, Refusal{tally.error()});
    if (const std::optional<Tally>& over = *tally) return server_.reply(session, *over);
    const std::pair key(await->job.number, session);
    awaiting_.emplace(key, std::move(question));
  } else {
    const auto ask = [&]<class Body>(const Body& body) {
      if constexpr (!kIsOneOf<Body, Submit, Change, Forget, SetDrained, Await>) {
        server_.reply(session, as_reply(report(state_, question.caller, body)));
      }
    };
    std::visit(ask, question.call.body);
  }
}

}  // namespace berth::queue
