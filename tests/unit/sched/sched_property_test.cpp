#include <bit>
#include <random>
#include <ranges>

#include "../../replay.h"
#include "support.h"

namespace berth::sched {
namespace {

class Dice {
 public:
  explicit Dice(std::uint32_t seed) : engine_(seed) {}
  std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(engine_() % limit); }

 private:
  std::mt19937 engine_;
};

Node random_node(Dice& dice) {
  Node node{.cpus = 8, .memory = 16 * kGiB};
  Wirings wirings;
  const std::uint32_t count = 2 + dice.below(7);
  for (std::uint32_t i = 0; i < count; ++i) {
    node.cards.push_back(dice.below(4) == 0 ? card(i, "T4", 16 * kGiB) : card(i));
    Wiring& wiring =
        wirings[node.cards[i].pci] = {.numa_node = dice.below(2), .bridges = {"root", std::to_string(dice.below(3))}};
    for (std::uint32_t links = dice.below(3); links > 0; --links) wiring.links.push_back(card(dice.below(count)).pci);
  }
  node.closeness = closeness_of(node.cards, wirings);
  return node;
}

std::vector<replay::Job> random_jobs(Dice& dice, const Node& node) {
  std::vector<replay::Job> jobs;
  const std::uint32_t with_limits = dice.below(4);
  for (Time now; jobs.size() < 60; now += Seconds(dice.below(30))) {
    Resources wanted{.gpus = dice.below(3) == 0 ? dice.below(node.cards.size() + 1) : 1,
                     .gpu_type = dice.below(5) == 0 ? "t4" : "",
                     .cpus = dice.below(3) == 0 ? dice.below(9) : 0,
                     .memory = dice.below(4) == 0 ? dice.below(17) * kGiB : 0};
    if (wanted.gpus == 1 && dice.below(4) == 0) wanted.gpu_share = (1 + dice.below(20)) * kGiB;
    const Seconds runs(1 + dice.below(200));
    if (!fits(wanted, node, "")) continue;
    jobs.push_back({.waiting = {.job = std::ssize(jobs) + 1,
                                .user = dice.below(3),
                                .resources = wanted,
                                .span = dice.below(3) < with_limits ? std::optional(runs + Seconds(dice.below(100)))
                                                                    : std::nullopt,
                                .priority = static_cast<std::int32_t>(dice.below(2))},
                    .arrives = now,
                    .runs = runs});
  }
  return jobs;
}

// Counted afresh from the requests, and not with the scheduler's own Room.
void expect_no_double_booking(const std::vector<Running>& running, const std::vector<replay::Job>& jobs,
                              const Node& node) {
  std::vector<Bytes> booked(node.cards.size());
  Resources total;
  double limited_gpus = 0;
  for (const Running& job : running) {
    const Resources& request = jobs.at(static_cast<std::size_t>(job.id.number - 1)).waiting.resources;
    EXPECT_EQ(job.booking.cards.size(), request.gpus);
    for (const Booking::Card& held : job.booking.cards) {
      const Gpu& gpu = node.cards[held.position];
      const Bytes size = gpu.memory.value_or(0);
      booked[held.position] += request.gpu_share > 0 ? request.gpu_share : size;
      EXPECT_TRUE(booked[held.position] <= size && suits(gpu, request));
      if (job.user == 2 && !job.is_preemptible) limited_gpus += part_of(gpu, request.gpu_share);
    }
    total.cpus += request.counted_cpus();
    total.memory += request.memory;
  }
  EXPECT_TRUE(total.cpus <= node.cpus && total.memory <= node.memory);
  EXPECT_LE(limited_gpus, static_cast<double>(node.cards.size()) + 1e-6);
}

std::vector<Running> running_after(const std::vector<Action>& actions, const Situation& situation) {
  std::vector<Running> all = situation.running;
  for (const Start& start : starts_among(actions)) all.push_back(running_from(start, situation));
  return all;
}

// With a notice above 0, a third of the jobs are preemptible. Returns how many starts were promised.
std::size_t expect_promises_are_kept(std::uint32_t seed, Seconds notice) {
  Dice dice(seed);
  const Node node = random_node(dice);
  std::vector<replay::Job> jobs = random_jobs(dice, node);
  for (replay::Job& job : jobs) {
    if (notice > Seconds(0) && dice.below(3) == 0) job.waiting.preemptible = Preemptible::kAlways;
  }
  Scheduler scheduler({.patience = Seconds(1 + dice.below(2000))});
  scheduler.set_policy(1, {.priority = 1});
  scheduler.set_policy(2, {.max_gpus = node.cards.size(), .max_jobs = 3});
  std::map<JobNumber, Time> promises;
  replay::Replay(jobs, {.node = node, .notice = notice}, scheduler).run([&](const Situation& situation) {
    std::vector<Action> actions = scheduler.pass(situation);
    const std::vector<Running> all = running_after(actions, situation);
    expect_no_double_booking(all, jobs, node);
    EXPECT_LE(std::ranges::count_if(all, [](const Running& task) { return task.user == 2 && !task.is_preemptible; }),
              3);
    const std::optional<Reservation>& kept = scheduler.reservation();
    if (kept && kept->is_firm && kept->start) promises.try_emplace(kept->job.job, *kept->start);
    for (const replay::Job& job : jobs) {
      const Start* const claim = scheduler.claim_of(job.waiting.job);
      if (claim == nullptr || claim->is_preemptible) continue;
      Time& promise = promises.try_emplace(job.waiting.job, situation.now).first->second;
      promise = std::min(promise, situation.now);
    }
    return actions;
  });
  for (const replay::Job& job : jobs) {
    EXPECT_EQ(job.has_run(), job.runs) << "job " << job.waiting.job;
    EXPECT_TRUE(job.stretches.size() == 1 || job.waiting.preemptible == Preemptible::kAlways);
  }
  for (const auto& [job, time] : promises)
    EXPECT_LE(jobs.at(static_cast<std::size_t>(job - 1)).started(), time + notice) << "job " << job;
  return promises.size();
}

TEST(SchedulerProperty, NothingIsBookedTwiceEveryJobRunsAndNoReservationIsDelayed) {
  std::size_t promises_made = 0;
  for (std::uint32_t seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    promises_made += expect_promises_are_kept(seed, Seconds(0));
  }
  EXPECT_GT(promises_made, 200U);
}

TEST(SchedulerProperty, PreemptibleJobsDelayAnOrdinaryOneByNoMoreThanTheirNotice) {
  std::size_t promises_made = 0;
  for (std::uint32_t seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    promises_made += expect_promises_are_kept(seed, Seconds(10));
  }
  EXPECT_GT(promises_made, 200U);
}

TEST(SchedulerProperty, PreemptibleJobsAloneAllEndAndEachTurnLastsItsTime) {
  std::size_t restarts = 0;
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    const Node node = random_node(dice);
    std::vector<replay::Job> jobs = random_jobs(dice, node);
    for (replay::Job& job : jobs) {
      job.waiting.preemptible = Preemptible::kAlways;
      job.waiting.span.reset();
      job.arrives = Time(job.arrives.time_since_epoch() * 500);
      job.runs *= 500;
    }
    Scheduler scheduler({});
    replay::Replay(jobs, {.node = node}, scheduler).run();
    for (const replay::Job& job : jobs) {
      ASSERT_EQ(job.has_run(), job.runs) << "seed " << seed;
      restarts += job.stretches.size() - 1;
      for (const replay::Stretch& turn : job.stretches | std::views::take(job.stretches.size() - 1))
        EXPECT_GE(turn.end - turn.start, kShortestTurn) << "seed " << seed;
    }
  }
  EXPECT_GT(restarts, 200U);
}

TEST(SchedulerProperty, NoJobWithALimitIsOnACardDuringItsMaintenance) {
  for (std::uint32_t seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const Node node = random_node(dice);
    std::vector<replay::Job> jobs = random_jobs(dice, node);
    for (replay::Job& job : jobs) {
      job.waiting.span = job.runs + Seconds(dice.below(100));
      if (dice.below(3) == 0) job.waiting.preemptible = Preemptible::kAlways;
    }
    const Time from(Seconds(100 + dice.below(500)));
    const Window window{.id = 1, .from = from, .until = from + Seconds(300), .cards = {0, 1}};
    Scheduler scheduler({});
    const replay::World world{.node = node, .windows = {window}, .notice = Seconds(10)};
    replay::Replay(jobs, world, scheduler).run([&](const Situation& situation) {
      std::vector<Action> actions = scheduler.pass(situation);
      if (situation.now < window.from || situation.now >= window.until) return actions;
      for (const Running& task : running_after(actions, situation)) {
        for (const Booking::Card& held : task.booking.cards) EXPECT_FALSE(window.has(held.position)) << "seed " << seed;
      }
      return actions;
    });
    for (const replay::Job& job : jobs) EXPECT_EQ(job.has_run(), job.runs) << "seed " << seed;
  }
}

// Both always have work waiting, and one's jobs are twenty times as long as the other's.
TEST(SchedulerProperty, BusyUsersGetGpuTimeByTheirSharesHoweverLongTheirJobsAre) {
  const Node node{.cards = {card(0), card(1), card(2), card(3)}, .cpus = 2};
  for (const std::uint32_t share : {1U, 3U}) {
    std::vector<replay::Job> jobs;
    for (JobNumber number = 1; number <= 2100; ++number) {
      const UserId user = number % 21 == 0 ? 1 : 2;
      jobs.push_back({.waiting = {.job = number, .user = user, .resources = {.gpus = 1}},
                      .runs = std::chrono::minutes(user == 1 ? 600 : 30)});
    }
    Scheduler scheduler({});
    scheduler.set_policy(1, {.share = share});
    replay::Replay(jobs, {.node = node}, scheduler).run();
    std::map<UserId, double> had;
    for (const replay::Job& job : jobs) {
      if (job.started() < Time(std::chrono::hours(300))) had[job.waiting.user] += static_cast<double>(job.runs.count());
    }
    EXPECT_NEAR(had[1] / had[2], share, 0.15 * share);
  }
}

// However long the stream of other work is, the wide job's wait has one bound.
TEST(SchedulerProperty, AWideJobOfTheLeastFavouredUserDoesNotStarve) {
  for (std::uint32_t seed = 0; seed < 6; ++seed) {
    Dice dice(seed);
    const Node node = random_node(dice);
    const Resources all{.gpus = static_cast<std::uint32_t>(node.cards.size()), .cpus = node.cpus};
    std::vector<replay::Job> jobs;
    for (JobNumber number = 1; number <= 240; ++number) {
      const Seconds runs(50 + dice.below(50));
      const Resources small{.gpus = dice.below(2), .cpus = 1, .gpu_share = seed % 3 == 0 ? 5 * kGiB : 0};
      jobs.push_back({.waiting = {.job = number,
                                  .user = number == 30 ? 0 : 1 + dice.below(50),
                                  .resources = number == 30 ? all : small,
                                  .span = seed % 2 == 0 ? std::optional(runs) : std::nullopt},
                      .arrives = Time(Seconds(number * 3)),
                      .runs = runs});
    }
    Scheduler scheduler({.patience = Seconds(40)});
    scheduler.set_policy(0, {.priority = -1});
    replay::Replay(jobs, {.node = node}, scheduler).run();
    const auto earlier =
        std::ranges::count_if(jobs, [&](const replay::Job& job) { return job.started() <= jobs[29].started(); });
    EXPECT_LT(earlier, 120) << "seed " << seed;
  }
}

// Sets are bits. More is better: the worst pair, all pairs, less memory, and fewer connections cut.
std::array<std::int64_t, 4> merit_of(unsigned set, unsigned open, const Node& node) {
  std::array<std::int64_t, 4> figures = {INT64_MAX, 0, 0, 0};
  auto& [worst, sum, memory, cut] = figures;
  for (std::size_t pair = 0; pair < node.cards.size() * node.cards.size(); ++pair) {
    const std::size_t a = pair / node.cards.size();
    const std::size_t b = pair % node.cards.size();
    const std::int64_t near = node.closeness.empty() ? 0 : node.closeness[a][b];
    if (((set >> a) & 1U) == 0) continue;
    if (a == b) memory -= static_cast<std::int64_t>(node.cards[a].memory.value_or(0));
    if (a != b && ((set >> b) & 1U) != 0) std::tie(worst, sum) = std::pair(std::min(worst, near), sum + near);
    if ((((open & ~set) >> b) & 1U) != 0) cut -= near;
  }
  return figures;
}

TEST(SchedulerProperty, PlacementEqualsTheBestOfAllSets) {
  for (std::uint32_t seed = 0; seed < 400; ++seed) {
    Dice dice(seed);
    const Node node = random_node(dice);
    Room room = idle_room(node);
    unsigned open = 0;
    for (std::size_t i = 0; i < node.cards.size(); ++i)
      dice.below(5) == 0 ? void(room.cards[i] = 0) : void(open |= 1U << i);
    const Resources wanted{.gpus = 1 + dice.below(node.cards.size())};
    const auto merit = [&](unsigned set) { return merit_of(set, open, node); };
    std::optional<unsigned> best;
    for (unsigned set = 0; set < 256; ++set) {
      if ((set & ~open) == 0 && std::cmp_equal(std::popcount(set), wanted.gpus) && (!best || merit(set) > merit(*best)))
        best = set;
    }
    unsigned chosen = 0;
    for (const std::size_t at : place(wanted, candidates_for(wanted, node), room, node).value_or(Candidates()))
      chosen |= 1U << at;
    EXPECT_EQ(merit(chosen), merit(best.value_or(0))) << "seed " << seed;
  }
}

TEST(SchedulerProperty, AmongTooManySetsToTryAWholeIslandIsStillFound) {
  constexpr std::uint32_t kIslands = 4;
  Node node{.cpus = 8};
  Wirings wirings;
  for (std::uint32_t i = 0; i < 32; ++i) {
    node.cards.push_back(card(i));
    for (std::uint32_t peer = i % kIslands; peer < 32; peer += kIslands) {
      if (peer != i) wirings[card(i).pci].links.push_back(card(peer).pci);
    }
  }
  node.closeness = closeness_of(node.cards, wirings);
  const Resources wanted{.gpus = 8};
  for (std::size_t whole = 0; whole < kIslands; ++whole) {
    Room room = idle_room(node);
    for (std::size_t i = 0; i < kIslands; ++i) room.cards[i] = i == whole ? Room::kWhole : 0;
    const Candidates chosen = place(wanted, candidates_for(wanted, node), room, node).value_or(Candidates());
    Candidates island;
    for (std::size_t i = whole; i < 32; i += kIslands) island.push_back(i);
    EXPECT_EQ(chosen, island);
  }
}

}  // namespace
}  // namespace berth::sched
