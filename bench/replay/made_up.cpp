// Compares the scheduler with first come, first served on made-up workloads, and times a pass. docs/performance.md
// describes the workloads.

#include <cmath>
#include <numeric>
#include <random>

#include "workloads.h"

namespace berth::replay {
namespace {

constexpr double kDays = 120;

struct Workload {
  std::string_view name;
  std::uint32_t users = 8;
  double load = 0.85;  // What arrives, as a part of what the cards can do.
  bool has_limits = true;
  bool is_mixed = true;
  bool has_heavy_user = false;
};

// One submission: a short trial, a training run, or a sweep of like jobs.
std::vector<Job> submission(const Workload& workload, std::mt19937& dice) {
  const auto minutes = [&](double median) {
    return std::min(2880.0, std::lognormal_distribution(std::log(median), 1.0)(dice));
  };
  const auto kind = workload.is_mixed ? std::discrete_distribution({60, 35, 5})(dice) : 1;
  const auto width = kind == 1 && workload.is_mixed ? std::discrete_distribution<unsigned>({50, 25, 20, 5})(dice) : 0;
  const double typical = minutes(std::array{10.0, 120.0, 30.0}.at(static_cast<std::size_t>(kind)));
  const Seconds limit(60 + std::lround(60 * typical * std::uniform_real_distribution(1.2, 4.0)(dice)));
  const bool is_heavy = workload.has_heavy_user && std::bernoulli_distribution(0.5)(dice);
  const sched::Waiting waiting{.user = is_heavy ? 0 : std::uniform_int_distribution(1U, workload.users)(dice),
                               .resources = {.gpus = 1U << width},
                               .span = workload.has_limits ? std::optional(limit) : std::nullopt};
  std::vector<Job> jobs(kind == 2 ? std::uniform_int_distribution(10U, 50U)(dice) : 1);
  for (Job& job : jobs)
    job = {.waiting = waiting,
           .runs = Seconds(1 + std::lround(60 * typical * std::uniform_real_distribution(0.8, 1.2)(dice)))};
  return jobs;
}

double work_of(const Job& job) { return static_cast<double>(job.waiting.resources.gpus * job.runs.count()); }

std::vector<Job> generate(const Workload& workload, unsigned seed) {
  std::mt19937 dice(seed);
  std::vector<Job> jobs;
  for (double work = 0; work < workload.load * kCards * kDays * 86'400;) {
    const Time arrives(Seconds(std::uniform_int_distribution<std::int64_t>(0, std::lround(kDays * 86'400))(dice)));
    for (Job& job : submission(workload, dice)) {
      job.arrives = arrives;
      work += work_of(jobs.emplace_back(job));
    }
  }
  std::ranges::stable_sort(jobs, {}, &Job::arrives);
  for (JobNumber number = 0; Job & job : jobs) job.waiting.job = ++number;
  return jobs;
}

// Utilisation while jobs arrive; the mean, 95th-percentile and longest wait in hours; Jain's index of the users' mean
// slowdowns; and the mean wait of all but the heavy user.
using Figures = std::array<double, 6>;

Figures figures_of(const std::vector<Job>& jobs) {
  const Time end = jobs.back().arrives;
  std::vector<double> waits;
  std::vector<double> light_waits;
  std::map<sched::UserId, std::vector<double>> slowdowns;
  double busy = 0;
  for (const Job& job : jobs) {
    const Time start = job.started().value_or(end);
    busy += static_cast<double>(job.waiting.resources.gpus * std::clamp(end - start, Seconds(0), job.runs).count());
    const auto wait = static_cast<double>((start - job.arrives).count());
    waits.push_back(wait / 3600);
    if (job.waiting.user != 0) light_waits.push_back(wait / 3600);
    slowdowns[job.waiting.user].push_back(1 + (wait / std::max(600.0, static_cast<double>(job.runs.count()))));
  }
  const auto mean = [](const std::vector<double>& all) {
    return std::reduce(all.begin(), all.end()) / static_cast<double>(all.size());
  };
  std::vector<double> means;
  std::vector<double> squares;
  squares.reserve(slowdowns.size());
  for (const auto& [user, own] : slowdowns) squares.push_back(std::pow(means.emplace_back(mean(own)), 2));
  std::ranges::sort(waits);
  return {busy / kCards / static_cast<double>(end.time_since_epoch().count()),
          mean(waits),
          waits[waits.size() * 95 / 100],
          waits.back(),
          std::pow(mean(means), 2) / mean(squares),
          mean(light_waits)};
}

void compare(const Workload& workload) {
  constexpr unsigned kSeeds = 10;
  std::array<Figures, 2> means{};
  for (unsigned round = 0; round < 2 * kSeeds; ++round) {
    std::vector<Job> jobs = generate(workload, round / 2);
    run_on_server(jobs, round % 2 == 0 ? Order::kFirstCome : Order::kBerths);
    Figures& sums = means.at(round % 2);
    std::ranges::transform(sums, figures_of(jobs), sums.begin(),
                           [](double sum, double one) { return sum + (one / kSeeds); });
  }
  const auto& [peer, ours] = means;
  fmt::print(
      "| {} | {:.3f} / {:.3f} | {:.1f} / {:.1f} | {:.2f} | {:.0f} / {:.0f} | {:.0f} / {:.0f} | {:.2f} / {:.2f} |\n",
      workload.name, ours[0], peer[0], ours[1], peer[1], ours[1] / peer[1], ours[2], peer[2], ours[3], peer[3], ours[4],
      peer[4]);
  if (workload.has_heavy_user)
    fmt::print("| Its other users | | {:.1f} / {:.1f} | {:.2f} | | | |\n", ours[5], peer[5], ours[5] / peer[5]);
}

// Half of the cards are free and none may be used, so that the pass looks at as much as it ever does.
void time_a_pass(std::uint32_t jobs, std::uint32_t requests) {
  const sched::Node node = server();
  sched::Scheduler scheduler{Policy()};
  const sched::Situation situation{
      .node = node,
      .running = {{.booking = sched::booking_for({.gpus = 4}, {0, 1, 2, 3}, node), .ends_by = Time(Seconds(60))}}};
  for (std::uint32_t i = 1; i <= jobs; ++i)
    scheduler.set_ready({.job = i,
                         .user = i == 1 ? 0 : i % 100,
                         .resources = {.gpus = i == 1 ? kCards : 1 + (i % 4), .memory = i % requests},
                         .span = Seconds(100 + i)},
                        1, Time());
  std::vector<double> times;
  for (int round = 0; round < 101; ++round) {
    const auto before = std::chrono::steady_clock::now();
    scheduler.pass(situation);
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - before).count());
  }
  std::ranges::sort(times);
  fmt::print("A pass over {} jobs of 100 users with {} sizes of memory: {:.3f} ms\n", jobs, requests, times[50]);
}

}  // namespace

void compare_on_made_up_workloads() {
  fmt::print("| Workload | Utilisation | Mean wait, h | Ratio | 95th percentile, h | Longest, h | Fairness |\n");
  compare({.name = "Mixed"});
  compare({.name = "Mixed, load 0.7", .load = 0.7});
  compare({.name = "Mixed, load 0.95", .load = 0.95});
  compare({.name = "Mixed, no time limits", .has_limits = false});
  compare({.name = "Mixed, no time limits, load 0.7", .load = 0.7, .has_limits = false});
  compare({.name = "Mixed, one user submits half", .has_heavy_user = true});
  compare({.name = "Mixed, one user", .users = 1});
  compare({.name = "Only one-GPU training", .is_mixed = false});
  for (const std::uint32_t jobs : {10'000U, 100'000U}) {
    for (const std::uint32_t requests : {1U, jobs}) time_a_pass(jobs, requests);
  }
}

}  // namespace berth::replay
