#include "queue/daemon/daemon.h"

#include <algorithm>
#include <variant>

#include "queue/daemon/commands.h"
#include "queue/daemon/reports.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr Millis kEndingsWait{50};

template <class T, class... Others>
constexpr bool kIsOneOf = (std::is_same_v<T, Others> || ...);

template <class T>
Reply as_reply(Result<T> result) {
  if (!result) return Refusal{std::move(result.error())};
  return *std::move(result);
}

bool needs_poll(const Call& call) {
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
                     handle_call(caller, std::move(call), std::move(descriptors));
                   },
               .hung_up = [this](SessionId session) { handle_hang_up(session); }}) {
  state_.runner.set_client_hand_over([this](JobNumber job) { return attachments_.hand_over(job); });
}

void Daemon::handle_call(const Caller& caller, Call call, std::vector<sys::Fd> descriptors) {
  if (const Result<> matches = check_simulation(state_, call).and_then([&] { return check_size(call); }); !matches) {
    server_.reply(caller.session, Refusal{matches.error()});
  } else if (auto* const submission = std::get_if<Submit>(&call.body)) {
    handle_submit(caller, std::move(*submission), std::move(descriptors));
  } else if (const auto* const alteration = std::get_if<Change>(&call.body)) {
    pending_.push_back({.session = caller.session, .reply = change(state_, caller, *alteration)});
  } else if (const auto* const pruning = std::get_if<Forget>(&call.body)) {
    pending_.push_back(
        {.session = caller.session, .reply = as_reply(forget(state_, caller, *pruning).map([] { return Done(); }))});
  } else if (const auto* const draining = std::get_if<SetDrained>(&call.body)) {
    server_.reply(caller.session, as_reply(set_drained(state_, caller, *draining).map([] { return Done(); })));
  } else {
    if (needs_poll(call)) state_.cards.poll();
    questions_.push_back({.caller = caller, .call = std::move(call)});
  }
}

void Daemon::handle_submit(const Caller& caller, Submit call, std::vector<sys::Fd> descriptors) {
  const bool attached = call.attachment != Attachment::kNone;
  const Resources asked = call.request.resources;
  if (attached && descriptors.size() != 3)
    return server_.reply(caller.session, Refusal{fail("an attached job needs its three streams").error()});
  const Result<JobNumber> number = submit(state_, caller, std::move(call));
  if (!number) return server_.reply(caller.session, Refusal{number.error()});
  if (attached) attachments_.add(*number, caller.session, std::move(descriptors));
  pending_.push_back(
      {.session = caller.session, .reply = Accepted{.number = *number}, .user = caller.uid(), .asked = asked});
}

void Daemon::handle_hang_up(SessionId session) {
  attachments_.hung_up(session);
  const auto gone = [session](const Question& question) { return question.caller.session == session; };
  std::erase_if(questions_, gone);
  std::erase_if(awaiting_, [&](const auto& entry) { return gone(entry.second); });
}

// An ending that frees nothing for anyone, and that nobody asks about, can share the next change's sync. It is safe in
// its attempt file meanwhile.
bool Daemon::can_put_off_endings() {
  const auto has_none = [](const auto& entry) { return entry.second == 0; };
  const bool nobody_waits = pending_.empty() && questions_.empty() && awaiting_.empty() &&
                            std::ranges::all_of(state_.ledger.waiting_by_user(), has_none);
  if (state_.runner.has_reports() && nobody_waits) {
    if (!endings_due_at_) endings_due_at_ = turn_began_ + kEndingsWait;
    if (turn_began_ < *endings_due_at_) return true;
  }
  endings_due_at_.reset();
  return false;
}

bool Daemon::should_decide(bool is_last) {
  // While the store refuses writes, only a caller's change is worth trying before the back-off is over.
  if (store_is_failing_ && state_.dispatcher.is_backing_off() && pending_.empty()) return false;
  return is_last || !can_put_off_endings();
}

void Daemon::decide() {
  state_.health.poll(state_.ledger.gpu_jobs() > 0);
  state_.use.take_in_poll();
  state_.dispatcher.collect();
  attachments_.cancel_abandoned();
  state_.ledger.settle();
  state_.use.keep_polling();
  if (state_.use.delays_starts()) return;
  state_.cards.yield_unused(state_.ledger.cards_in_use());
  state_.dispatcher.place();
}

Result<> Daemon::commit() {
  const Result<> committed = state_.dispatcher.commit();
  store_is_failing_ = !committed;
  if (committed) return {};
  for (PendingReply& pending : pending_) pending.reply = Refusal{committed.error()};
  return state_.dispatcher.reload();
}

Result<> Daemon::finish_turn(bool is_last) {
  turn_began_ = sys::steady_now();
  if (!questions_.empty()) state_.supervisors.check_adopted();
  if (should_decide(is_last)) {
    decide();
    TRY(commit());
  }
  log_obstacle();
  send_pending_replies();
  state_.dispatcher.carry_out();
  state_.cards.unlock_all_but(state_.ledger.cards_in_use());
  answer_questions();
  state_.publisher.publish_if_due();
  return {};
}

std::optional<sys::Instant> Daemon::next_deadline() const {
  Deadlines all = {answer_again_at_, endings_due_at_.value_or(sys::Instant())};
  append(all, state_.publisher.deadlines());
  append(all, state_.health.deadlines());
  append(all, state_.use.deadlines());
  // A turn that puts off its decisions has a deadline of its own, and those of tasks can wait for that.
  if (!endings_due_at_ || store_is_failing_) append(all, state_.dispatcher.deadlines());
  // A deadline that had passed when the last turn began was met by that turn.
  std::erase_if(all, [&](sys::Instant deadline) { return deadline < turn_began_; });
  if (all.empty()) return std::nullopt;
  return std::ranges::min(all);
}

void Daemon::log_obstacle() {
  const std::string& obstacle = state_.dispatcher.obstacle();
  if (!obstacle.empty() && obstacle != logged_obstacle_)
    sys::tell(fmt::format("{} no job can start: {}", format_utc(sys::now()), obstacle));
  logged_obstacle_ = obstacle;
}

void Daemon::send_pending_replies() {
  for (PendingReply& pending : std::exchange(pending_, {})) {
    if (auto* const accepted = std::get_if<Accepted>(&pending.reply))
      add_reason_and_notices(*accepted, pending.user, pending.asked);
    server_.reply(pending.session, pending.reply);
  }
}

void Daemon::add_reason_and_notices(Accepted& accepted, uid_t user, const Resources& asked) {
  if (const LiveJob* const live = state_.ledger.find(accepted.number)) {
    std::optional<WaitReason> reason = WaitReason::kHeld;
    if (live->held.empty()) reason = reason_for(state_, *live, Forecast(state_));
    // A job that waits only for a poll of the cards is not worth a word.
    const bool waits_its_turn = reason == WaitReason::kResources || reason == WaitReason::kPriority;
    if (reason && !(waits_its_turn && state_.use.delays_starts())) accepted.reason = to_string(*reason);
  }
  const isolate::Confinement& confinement = state_.confiner.confinement();
  // Each notice is given once to each user whom it affects. `berth status` always says it.
  const auto notice = [&](const std::string& text) {
    if (state_.simulate.empty() && notices_given_.emplace(user, text).second) accepted.notices.push_back(text);
  };
  if (asked.gpu_share > 0 && notices_given_.emplace(user, "gpu-share").second)
    accepted.notices.emplace_back(
        "--gpu-share is not enforced: a job that takes more is reported, and can make the others run out");
  if (!confinement.top.confines() && (asked.gpus > 0 || asked.memory > 0)) {
    notice(fmt::format("nothing is enforced, because {}: jobs are told their cards, and could open others",
                       confinement.why_none));
  } else if (!confinement.limits_memory && asked.memory > 0) {
    notice("--mem is counted but not enforced, because this machine has no cgroup v2 memory controller");
  }
}

void Daemon::answer_questions() {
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
  if (soonest < Millis::max()) answer_again_at_ = sys::deadline_in(soonest);
}

void Daemon::answer(Question question) {
  const SessionId session = question.caller.session;
  if (needs_poll(question.call) && state_.cards.is_polling()) {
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
