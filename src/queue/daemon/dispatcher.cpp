#include "queue/daemon/dispatcher.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "queue/daemon/validation.h"
#include "sched/booking.h"

namespace berth::queue {
namespace {

namespace effect = lifecycle::effect;
namespace event = lifecycle::event;

constexpr Millis kBackOffAfterShortage{1000};
// This keeps a supervisor that dies every time from making the daemon spin.
constexpr Millis kBackOffAfterFalseStart{20};
// The machine may put off a poll, so it is asked again while a task waits for one.
constexpr Millis kAskForPollEvery{200};
// The time of day can be set meanwhile, so a long wait for a job's --begin is taken in parts.
constexpr Seconds kLongestSleep{60};

Result<> as_result(lifecycle::Refusal refusal, const JobId& id) {
  switch (refusal) {
    case lifecycle::Refusal::kCancelled: return fail("job {} has been cancelled", to_string(id));
    case lifecycle::Refusal::kJustEnded: return fail("job {} has just ended", to_string(id));
    case lifecycle::Refusal::kNone: break;
  }
  return {};
}

std::string reason_to_give(const sched::Stop& stop) {
  if (stop.for_job == 0)
    return fmt::format("its cards were needed for the maintenance of reservation {}", stop.for_window);
  return fmt::format("job {} needed what it had", stop.for_job);
}

}  // namespace

Result<> Dispatcher::feed(const JobId& id, const lifecycle::Event& event) {
  const RunningTask& task = ledger_.running().at(id);
  const lifecycle::Transition transition = ledger_.step(task, event);
  TRY(as_result(transition.refusal, id));
  for (const lifecycle::Effect& each : transition.effects) {
    if (const auto* const stop = std::get_if<effect::AskToStop>(&each)) {
      TRY(runner_.ask_to_stop(id, stop->kind, stop->words));
    } else if (std::holds_alternative<effect::Sweep>(each)) {
      runner_.sweep(task);
    } else if (std::holds_alternative<effect::PollCards>(each)) {
      machine_.poll();
    } else if (const auto* const pause = std::get_if<effect::BackOff>(&each)) {
      back_off(pause->obstacle);
    } else if (std::holds_alternative<effect::Launch>(each)) {
      to_launch_.push_back(id);
    } else if (std::holds_alternative<effect::RemoveFiles>(each)) {
      to_remove_.push_back(id);
    }
  }
  ledger_.apply(id, transition, machine_.node());
  return {};
}

void Dispatcher::feed_or_retry(const JobId& id, const lifecycle::Event& event) { static_cast<void>(feed(id, event)); }

Result<std::uint64_t> Dispatcher::feed_each_running(const JobId& id, const lifecycle::Event& event) {
  const std::vector<JobId> tasks = ledger_.running_under(id);
  for (const JobId& task : tasks) TRY(feed(task, event));
  return tasks.size();
}

void Dispatcher::adopt_running_tasks() {
  for (const auto& [id, task] : ledger_.running())
    feed_or_retry(id, event::DaemonRestarted{runner_.adopt(task), machine_.hardware_fault_on(task.grant)});
}

Result<std::uint64_t> Dispatcher::cancel(const JobId& id, const std::string& user) {
  const std::uint64_t waiting = ledger_.feed_waiting(id, event::Cancelled{user});
  return waiting + TRY(feed_each_running(id, event::Cancelled{user}));
}

Result<std::uint64_t> Dispatcher::requeue(const JobId& id, const std::string& user) {
  return feed_each_running(id, event::RequeueRequested{user});
}

void Dispatcher::stop_for_share(const JobId& id, std::string reason) {
  feed_or_retry(id, event::ShareExceeded{std::move(reason)});
}

void Dispatcher::take_reports() {
  for (const auto& [id, report] : runner_.take_reports()) {
    ledger_.add_steps(id, runner_.steps_of(ledger_.running().at(id)));
    feed_or_retry(id, report);
  }
}

void Dispatcher::look_at_steps() {
  for (const auto& [id, task] : ledger_.running()) ledger_.add_steps(id, runner_.steps_of(task));
}

void Dispatcher::collect() {
  // Reports come first, so that a task that has already completed is not requeued for a fault that came after it.
  take_reports();
  // A task can leave the map when it is fed, so the iterator moves on before that.
  for (auto next = ledger_.running().begin(); next != ledger_.running().end();) check_cards_of((next++)->second);
}

void Dispatcher::check_cards_of(const RunningTask& task) {
  const JobId id = task.id;
  const bool has_failed = task.state.phase == lifecycle::Phase::kAwaitingPoll;
  std::string fault = machine_.hardware_fault_on(task.grant);
  if (fault.empty() && has_failed) fault = machine_.contained_fault_on(task.grant, task.started);

  if (!fault.empty()) {
    feed_or_retry(id, event::CardFailed{std::move(fault)});
  } else if (has_failed && machine_.has_polled_since(task.state.failed_at)) {
    feed_or_retry(id, event::CardsFoundSound());
  } else if (task.state.deadline && *task.state.deadline <= clock_.instant()) {
    feed_or_retry(id, event::DeadlinePassed());
  } else if (has_failed) {
    machine_.poll();
  }
}

sched::Situation Dispatcher::situation() const {
  const sched::Node& node = machine_.node();
  const config::Settings& settings = ledger_.settings();
  sched::Situation situation{.node = node, .notice = settings.grace_time + settings.kill_wait, .now = clock_.now()};
  situation.windows = ledger_.calendar().windows(node, situation.now);
  for (std::size_t position = 0; position < node.cards.size(); ++position) {
    if (machine_.is_taken_by_others(node.cards[position])) situation.away.push_back(position);
  }
  for (const auto& [id, task] : ledger_.running()) situation.running.push_back(ledger_.as_running(task, node));
  return situation;
}

void Dispatcher::place() {
  if (is_backing_off()) return;
  // A task that waits again must lose the files of its last attempt first, and that needs the commit.
  if (std::ranges::any_of(to_remove_, [&](const JobId& id) { return ledger_.is_waiting(id); })) {
    place_again_at_ = clock_.instant();
    return;
  }
  // A start can meet a dependency, and a card can turn out to be another queue's, so one pass may not be enough.
  for (bool planned_a_start = true; std::exchange(planned_a_start, false);) {
    ledger_.settle();
    Result<bool> plan_holds = true;
    for (const sched::Action& action : ledger_.plan(situation())) {
      if (const auto* const stop = std::get_if<sched::Stop>(&action)) {
        if (!feed(stop->task, event::Preempted{reason_to_give(*stop)}))
          place_again_at_ = clock_.instant() + kBackOffAfterShortage;
        continue;
      }
      const auto& start = std::get<sched::Start>(action);
      planned_a_start = true;
      if (plan_holds.value_or(false)) plan_holds = place_one(start);
      if (!plan_holds.value_or(false)) ledger_.reconsider(start.job.job);
    }
    if (!plan_holds) return back_off(plan_holds.error().message);
  }
}

Result<bool> Dispatcher::place_one(const sched::Start& start) {
  const LiveJob& live = ledger_.jobs().at(start.job.job);
  const Resources& resources = live.job.request.resources;
  std::vector<Gpu> cards;
  for (const std::size_t position : start.cards) {
    const Gpu& card = cards.emplace_back(machine_.node().cards[position]);
    const bool is_joining = resources.gpu_share > 0 && ledger_.cards_in_use().contains(card.uuid);
    if (!machine_.acquire(card, is_joining)) return false;
  }
  std::variant<Payload, Error> stored = TRY(payloads_.of_task(live.job, *live.waiting.begin()));
  Payload* const payload = std::get_if<Payload>(&stored);
  if (payload == nullptr) {
    const Outcome outcome = set_aside_for(std::get<Error>(stored));
    ledger_.feed_waiting({.number = live.job.number}, event::Withdrawn{outcome});
    return false;
  }
  const JobId id = live.job.task_id(*live.waiting.begin());
  Grant grant = sched::grant_for(resources, std::move(cards));
  grant.is_lent = start.is_preemptible;
  std::string own_name = payload->task_name;
  Placement placement = TRY(runner_.prepare(live.job, id, std::move(*payload), grant));
  ledger_.grant(id, std::move(grant), std::move(placement), std::move(own_name));
  TRY(feed(id, event::Placed()));
  return true;
}

void Dispatcher::back_off(const std::string& obstacle) {
  obstacle_ = obstacle;
  back_off_until_ = clock_.instant() + (obstacle.empty() ? kBackOffAfterFalseStart : kBackOffAfterShortage);
}

Result<> Dispatcher::commit() {
  ledger_.settle();
  ledger_.archive().trim();
  payloads_.keep_only([this](JobNumber job) { return ledger_.is_waiting({.number = job}); });
  Result<> committed = store_.commit();
  ledger_.begin_slice();
  if (!committed) {
    back_off(committed.error().message);
    for (const JobId& id : std::exchange(to_launch_, {})) runner_.abandon(id);
    to_remove_.clear();
  } else if (!is_backing_off()) {
    obstacle_.clear();
  }
  return committed;
}

Result<> Dispatcher::reload() {
  TRY(ledger_.load());
  adopt_running_tasks();
  return {};
}

void Dispatcher::carry_out() {
  for (const JobId& id : std::exchange(to_launch_, {})) {
    runner_.launch(id);
    feed_or_retry(id, event::Started());
  }
  for (const JobId& id : std::exchange(to_remove_, {})) runner_.remove_files(id, ledger_.is_waiting(id));
}

Deadlines Dispatcher::deadlines() const {
  if (is_backing_off()) return {back_off_until_};
  const sys::Instant now = clock_.instant();
  Deadlines deadlines = {back_off_until_, place_again_at_};
  if (!ledger_.is_settled()) deadlines.push_back(now);
  for (const std::optional<Time>& time : {ledger_.next_begin(), ledger_.scheduler().next_review()}) {
    if (time) deadlines.push_back(now + std::clamp<Seconds>(*time - clock_.now(), Seconds(0), kLongestSleep));
  }
  if (const std::optional<Time> trim = ledger_.archive().next_trim())
    deadlines.push_back(now + std::clamp<Seconds>(*trim - clock_.now(), Seconds(0), std::chrono::hours(1)));
  for (const auto& [id, task] : ledger_.running()) {
    if (task.state.deadline) deadlines.push_back(std::clamp(*task.state.deadline, now, now + kAskForPollEvery));
  }
  return deadlines;
}

}  // namespace berth::queue
