#include "sched/scheduler.h"

#include <algorithm>
#include <queue>

#include "sched/preemption.h"

namespace berth::sched {
namespace {

// A card in hand counts as this much past use, so that users who start level take turns.
constexpr double kSecondsInHand = 3600;
// Each user's first lines are enough to fill a machine, and the others come up as those empty.
constexpr std::size_t kMostBlockedLines = 500;

}  // namespace

// What a user has running.
// NOLINTNEXTLINE(misc-use-internal-linkage): g++ would then warn of the member that has this type.
struct Holding {
  std::uint32_t gpus = 0;
  std::uint32_t jobs = 0;

  void add_job(std::uint32_t its_gpus) {
    gpus += its_gpus;
    ++jobs;
  }
  [[nodiscard]] Limit limit_on(const Waiting& job, const UserPolicy& policy) const {
    const std::uint32_t more = job.is_past_gpu_limit ? 0 : job.resources.gpus;
    if (jobs >= policy.max_jobs.value_or(UINT32_MAX)) return Limit::kJobs;
    if (more > 0 && gpus + more > policy.max_gpus.value_or(UINT32_MAX)) return Limit::kGpus;
    return Limit::kNone;
  }
};

class Scheduler::Pass {
 public:
  Pass(Scheduler& scheduler, const Situation& situation)
      : scheduler_(scheduler),
        situation_(situation),
        node_(situation.node),
        room_(situation.room()),
        lasting_(room_),
        idle_(idle_room(node_)) {
    for (const auto& [user, heads] : scheduler.lines_.heads())
      users_[user] = {.policy = scheduler.policy_of(user), .use = scheduler.usage_.of(user, situation.now)};
    for (const Running& job : situation.running) count(job);
  }

  std::vector<Action> run() {
    const std::optional<Reservation> before = std::exchange(scheduler_.reservation_, std::nullopt);
    // Its time limit may have been changed since.
    if (const Line* const line = before && before->is_firm ? scheduler_.lines_.line_of(before->job) : nullptr)
      consider(line->waiting(before->job.job), true);
    serve_overdue();

    std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
    for (const auto& [user, state] : users_) add_turn(user, turns);
    while (!turns.empty() && blocked_ < kMostBlockedLines && (!scheduler_.reservation_ || has_anything())) {
      const auto [priority, use, rank, user] = turns.top();
      turns.pop();
      const Line& line = *scheduler_.lines_.heads().at(user).at(rank);
      if (!consider(line.waiting(rank.second), false)) {
        users_[user].passed = rank;
        ++blocked_;
      }
      add_turn(user, turns);
    }
    return std::move(actions_);
  }

 private:
  struct User {
    UserPolicy policy;
    double use = 0;
    Holding holding;
    Lines::Rank passed{INT64_MIN, 0};
  };
  using Turn = std::tuple<std::int64_t, double, Lines::Rank, UserId>;

  void add_turn(UserId id, std::priority_queue<Turn, std::vector<Turn>, std::greater<>>& turns) {
    const User& user = users_[id];
    const auto heads = scheduler_.lines_.heads().find(id);
    if (heads == scheduler_.lines_.heads().end() || user.holding.limit_on({}, user.policy) != Limit::kNone) return;
    if (const auto next = heads->second.upper_bound(user.passed); next != heads->second.end())
      turns.emplace(-std::int64_t{user.policy.priority}, user.use / user.policy.share, next->first, id);
  }

  void count(const Running& job) {
    const auto user = users_.find(job.user);
    if (user == users_.end()) return;
    user->second.holding.add_job(job.booking.gpus);
    user->second.use += job.rate * (scheduler_.usage_.worth(situation_.now - job.started) + kSecondsInHand);
  }

  // A user who is at a limit keeps what is freed for the job that is overdue, or small ones would take it for ever.
  void serve_overdue() {
    std::vector<Waiting> overdue;
    for (const auto& [key, line] : scheduler_.lines_.by_age()) {
      if (situation_.now - key.first < scheduler_.patience_ || overdue.size() == kMostBlockedLines / 10) break;
      overdue.push_back(line->waiting(key.second));
    }
    for (const Waiting& job : overdue) {
      if (scheduler_.reservation_) break;
      User& user = users_[job.user];
      const bool is_limited = user.holding.limit_on(job, user.policy) == Limit::kGpus;
      if (is_limited && job.resources.gpus <= user.policy.max_gpus) user.holding.gpus += job.resources.gpus;
      if (!is_limited) consider(job, true);
    }
  }

  [[nodiscard]] bool has_anything() const {
    return room_.cpus > 0 || std::ranges::any_of(room_.cards, [](Bytes left) { return left > 0; });
  }

  const Candidates& candidates(const Resources& request) {
    const auto [at, is_new] = candidates_.try_emplace(
        {std::min(request.gpus, 2U), request.gpu_type, std::max(request.gpu_memory, request.gpu_share)});
    if (is_new) at->second = candidates_for(request, node_);
    return at->second;
  }

  // Whether it, or a shorter job of its line, has started.
  bool consider(const Waiting& job, bool is_firm) {
    const Resources& request = job.resources;
    const User& user = users_[job.user];
    const Candidates& cards = candidates(request);
    // A job whose cards have gone waits for them to come back, and holds nobody up meanwhile.
    if (user.holding.limit_on(job, user.policy) != Limit::kNone || !has_room(request, cards, idle_, node_))
      return false;
    const std::optional<Reservation>& reservation = scheduler_.reservation_;
    const Seconds window = reservation ? reservation->start.value_or(situation_.now) - situation_.now : Seconds(0);
    if (start(job, job.span && job.span <= window ? room_ : lasting_)) return true;
    if (!reservation) {
      preempt_for(job);
      reserve(job, is_firm);
      return false;
    }
    const Line& line = *scheduler_.lines_.line_of(job);
    if (!line.by_span.empty() && Seconds(line.by_span.begin()->first) <= window &&
        start(line.waiting(line.by_span.begin()->second), room_))
      return true;
    // The reservation is for other cards, and must not leave these to whatever is small.
    const Candidates& reserved = candidates(reservation->job.resources);
    if (request.gpus + reservation->job.resources.gpus > 0 &&
        std::ranges::find_first_of(cards, reserved) == cards.end())
      set_aside(request);
    return false;
  }

  bool start(const Waiting& job, const Room& within) {
    const Resources& request = job.resources;
    const bool is_short = &within == &room_;
    std::optional<std::vector<std::size_t>> cards =
        place(request, candidates(request), within, node_, is_short ? &lasting_ : nullptr);
    if (!cards) return false;
    Start chosen{.job = job, .cards = *std::move(cards)};
    Running running = running_from(chosen, situation_);
    room_.take(running.booking, node_);
    if (!is_short) lasting_.take(running.booking, node_);
    lasting_.narrow_to(room_);
    count(running);
    situation_.running.push_back(std::move(running));
    actions_.emplace_back(std::move(chosen));
    scheduler_.lines_.set(job, scheduler_.lines_.line_of(job)->jobs.at(job.job).tasks - 1, situation_.now);
    return true;
  }

  void set_aside(const Resources& request) {
    // Cards that are shared count too, or they would never be whole again.
    std::vector<std::size_t> cards = candidates(request);
    std::ranges::stable_sort(cards, std::greater(), [&](std::size_t card) { return room_.cards[card]; });
    cards.resize(request.gpus);
    const Booking booking = booking_for(request, cards, node_);
    room_.take(booking, node_);
    lasting_.take(booking, node_);
  }

  // The reservation then counts on those tasks to end at once.
  void preempt_for(const Waiting& job) {
    for (const std::size_t position : tasks_to_preempt(job.resources, situation_)) {
      Running& task = situation_.running[position];
      task.ends_by = situation_.now;
      actions_.emplace_back(Stop{.task = task.id, .for_job = job.job});
    }
  }

  void reserve(const Waiting& job, bool is_firm) {
    const Resources& request = job.resources;
    const Candidates& cards = candidates(request);
    std::vector<Time> ends;
    for (const Running& each : situation_.running) {
      if (each.ends_by) ends.push_back(*each.ends_by);
    }
    std::ranges::sort(ends);
    const auto first = std::ranges::partition_point(
        ends, [&](Time end) { return !has_room(request, cards, situation_.room_at(end), node_); });
    const bool keeps_idle = request.gpus == 0
                                ? room_.cpus > 0
                                : std::ranges::any_of(cards, [&](std::size_t card) { return room_.cards[card] > 0; });
    Reservation& reservation =
        scheduler_.reservation_.emplace(Reservation{.job = job, .is_firm = is_firm || keeps_idle});
    // Its owner's later jobs must not use up the owner's limit meanwhile.
    users_[job.user].holding.add_job(request.gpus);
    if (first == ends.end()) return set_aside(request);
    reservation.start = std::max(*first, situation_.now);
    Room then = situation_.room_at(*first);
    const auto reserved = place(request, cards, then, node_, &room_).value_or(std::vector<std::size_t>());
    then.take(booking_for(request, reserved, node_), node_);
    lasting_.narrow_to(then);
  }

  Scheduler& scheduler_;
  Situation situation_;
  const Node& node_;
  Room room_;     // For a job that ends before the reservation begins.
  Room lasting_;  // For any other.
  Room idle_;
  std::map<UserId, User> users_;
  std::map<std::tuple<std::uint32_t, std::string, Bytes>, Candidates> candidates_;
  std::vector<Action> actions_;
  std::size_t blocked_ = 0;
};

std::vector<Start> starts_among(std::vector<Action> actions) {
  std::vector<Start> starts;
  for (Action& action : actions) {
    if (auto* const start = std::get_if<Start>(&action)) starts.push_back(std::move(*start));
  }
  return starts;
}

Running running_from(const Start& start, const Situation& situation) {
  const Waiting& job = start.job;
  Running running{.id = {.number = job.job},
                  .user = job.user,
                  .booking = booking_for(job.resources, start.cards, situation.node),
                  .rate = rate_of(job.resources, situation.node),
                  .started = situation.now};
  if (job.span) running.ends_by = situation.now + *job.span;
  return running;
}

Room Situation::room_at(Time time) const {
  Room left = idle_room(node);
  for (const std::size_t card : away) left.cards[card] = 0;
  for (const Running& job : running) {
    if (!job.ends_by || *job.ends_by > time) left.take(job.booking, node);
  }
  return left;
}

std::vector<Action> Scheduler::pass(const Situation& situation) {
  if (lines_.job_count() > 0) return Pass(*this, situation).run();
  reservation_.reset();
  return {};
}

UserPolicy Scheduler::policy_of(UserId user) const {
  const auto found = policies_.find(user);
  return found == policies_.end() ? UserPolicy() : found->second;
}

Limit Scheduler::limit_on(const Waiting& job, const std::vector<Running>& running) const {
  const UserPolicy policy = policy_of(job.user);
  if (!policy.max_gpus && !policy.max_jobs) return Limit::kNone;
  Holding holding;
  for (const Running& each : running) {
    if (each.user == job.user) holding.add_job(each.booking.gpus);
  }
  return holding.limit_on(job, policy);
}

}  // namespace berth::sched
