#include "queue/daemon/notifier.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "gpu/kernel.h"
#include "model/placeholders.h"
#include "queue/order.h"
#include "sys/environment.h"
#include "sys/sockets.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr std::ptrdiff_t kMostMessengersOfOneUser = 16;
constexpr Millis kHeadStart{2000};
constexpr Millis kPauseAfterFailure{5000};
constexpr Millis kHandOverErrandWithin{5000};

}  // namespace

void Notifier::watch_running_tasks() {
  next_limit_notice_ = {};
  for (const auto& [id, task] : ledger_.running()) {
    const Job& job = ledger_.job_of(id);
    if (Ledger::is_notice_due(job, NoticeEvent::kLimit)) watch_limit(task);
    if (Ledger::is_notice_due(job, NoticeEvent::kIdle)) watch_cards(task);
  }
}

void Notifier::watch_limit(const RunningTask& task) {
  if (!task.time_limit) return;
  const Millis left =
      (task.started + *task.time_limit - notice_before(*task.time_limit)).time_since_epoch() - sys::wall_clock();
  if (left <= Millis(0)) return ledger_.give_notice(limit_notice(task.id, task.name, *task.time_limit));
  // The time of day can be set meanwhile.
  const sys::Instant due = sys::deadline_in(std::min<Millis>(left + Millis(1), std::chrono::minutes(1)));
  if (next_limit_notice_ == sys::Instant() || due < next_limit_notice_) next_limit_notice_ = due;
}

void Notifier::watch_cards(const RunningTask& task) {
  for (const Gpu& card : task.grant.gpus()) {
    const Seconds idle = task.observed.meter.idle_time(card.uuid);
    if (!is_long_idle(idle, settings_.idle_after)) continue;
    return ledger_.give_notice(
        {.job = task.id,
         .event = NoticeEvent::kIdle,
         .name = task.name,
         .outcome = {.state = JobState::kRunning},
         .what = fmt::format("has left {} idle for {}", name_cards({card}), format_roughly(idle))});
  }
}

void Notifier::send_stored_notices() {
  if (sys::steady_now() < paused_until_) return;
  const Result<std::vector<uid_t>> users = store_.users_with_notices();
  if (users && users->empty()) return;
  Result<> sent = users.map([](const auto& /*users*/) {});
  for (const uid_t user : users.value_or(std::vector<uid_t>())) {
    if (sent) sent = send_notices_of(user);
  }
  if (const Result<> committed = store_.commit(); sent) sent = committed;
  if (sent) return;
  sys::tell(fmt::format("{} notices are delayed: {}", format_utc(sys::now()), sent.error().message));
  try_again_at_ = paused_until_ = sys::deadline_in(kPauseAfterFailure);
}

Result<> Notifier::send_notices_of(uid_t user) {
  const auto has_room = [&] {
    return std::ranges::count(messengers_, user, &Messenger::user) < kMostMessengersOfOneUser;
  };
  if (!has_room()) return {};
  std::set<JobNumber> waiting;  // A job's notices are given in order.
  for (const Store::StoredNotice& stored : TRY(store_.notices_of(user, 4 * kMostMessengersOfOneUser))) {
    if (!has_room()) break;
    if (const std::optional<Notice>& notice = stored.notice) {
      if (must_wait(notice->job.number)) waiting.insert(notice->job.number);
      if (waiting.contains(notice->job.number)) continue;
      TRY(send(user, *notice));
    }
    store_.drop_notice(stored.id);
    try_again_at_ = sys::steady_now();  // There may be more.
  }
  return {};
}

bool Notifier::must_wait(JobNumber job) {
  const sys::Instant now = sys::steady_now();
  const auto recent = std::ranges::find_if(
      messengers_, [&](const Messenger& each) { return each.job == job && now < each.began + kHeadStart; });
  if (recent == messengers_.end()) return false;
  const sys::Instant due = recent->began + kHeadStart;
  try_again_at_ = try_again_at_ < now ? due : std::min(try_again_at_, due);
  return true;
}

Result<> Notifier::send(uid_t user, const Notice& notice) {
  std::optional<Payload> payload = TRY(store_.payload(notice.job.number));
  if (!payload || payload->owner.uid != user) {
    sys::tell(fmt::format("{} job {} is no longer kept, so its notice is dropped", format_utc(sys::now()),
                          notice.job.number));
    return {};
  }
  // Each task of a sweep may have a folder of its own.
  const Strings names = std::exchange(payload->work.sweep, {}).names();
  if (std::ranges::any_of(names, [&](const std::string& name) { return has_placeholder(payload->folder, name); }))
    payload->folder = payload->work.submit_folder;
  payload->work.script.clear();

  TRY(confiner_.renew());
  const isolate::Confinement& confinement = confiner_.confinement();
  Errand errand{.notice = notice,
                .payload = *std::move(payload),
                .cgroup = confinement.top.child(fmt::format("notice-{:x}", sys::random_number())),
                .hides_user_manager = confinement.user_manager == isolate::UserManager::kHidden};
  if (confinement.top.confines()) errand.limits.denied = gpu::devices_outside({}, cards_.node().cards);

  auto [ours, theirs] = TRY(sys::socket_pair());
  TRY(sys::spawn_helper(sys::kOwnProgram, {"berth", kMessengerVerb, home_.folder()}, sys::current_environment(),
                        theirs.get()));
  theirs.close();
  Channel link(std::move(ours));
  TRY(link.send(errand, confinement.lease ? std::vector{confinement.lease.get()} : std::vector<int>(),
                sys::deadline_in(kHandOverErrandWithin)));
  const auto messenger = messengers_.insert(
      messengers_.end(), {.user = user, .job = notice.job.number, .began = sys::steady_now(), .link = std::move(link)});
  messenger->watch = loop_.when_readable(messenger->link.fd(), [this, messenger] { messengers_.erase(messenger); });
  return {};
}

}  // namespace berth::queue
