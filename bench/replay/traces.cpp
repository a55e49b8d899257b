// Replays real jobs. A trace has the heading "submit user gpus seconds", and a line of such numbers for each job.
#include <cmath>

#include "sys/files.h"
#include "workloads.h"

namespace berth::replay {
namespace {

Result<Job> read_job(std::string_view line) {
  std::vector<std::uint32_t> numbers;
  for (const std::string_view field : words(line)) {
    const std::optional<std::uint32_t> number = to_number<std::uint32_t>(field);
    if (!number) return bad_input("{} is not a whole number", quote(field));
    numbers.push_back(*number);
  }
  if (numbers.size() != 4) return bad_input("a job must have four numbers: submit, user, gpus and seconds");
  if (numbers[2] > kCards) return bad_input("the server has only {} cards", kCards);
  return Job{.waiting = {.user = numbers[1], .resources = {.gpus = numbers[2]}},
             .arrives = Time(Seconds(numbers[0])),
             .runs = Seconds(numbers[3])};
}

Result<std::vector<Job>> read_trace(const std::string& path) {
  const std::string text = TRY(sys::read_file(path));
  std::vector<Job> jobs;
  for (std::size_t number = 0; const std::string_view line : split(text, '\n')) {
    const std::string place = fmt::format("{}:{}", path, ++number);
    if (number == 1 && words(line) != words("submit user gpus seconds"))
      return bad_input("{}: the heading must be \"submit user gpus seconds\"", place);
    if (number == 1 || trim(line).empty()) continue;
    Job job = TRY(in_context(place, read_job(line)));
    if (!jobs.empty() && job.arrives < jobs.back().arrives)
      return bad_input("{}: the jobs must be in the order of their submission", place);
    job.waiting.job = std::ssize(jobs) + 1;
    jobs.push_back(std::move(job));
  }
  if (jobs.empty()) return bad_input("{} has no jobs", path);
  return jobs;
}

// The waits are in hours.
struct Waits {
  double mean = 0;
  double longest = 0;
  double mean_of_short_jobs = 0;
  double restarts_per_job = 0;
};

Waits waits_with(std::vector<Job> jobs, Order order) {
  run_on_server(jobs, order);
  const auto is_short = [](const Job& job) { return job.runs < std::chrono::hours(1); };
  const auto count = static_cast<double>(jobs.size());
  const auto short_count = static_cast<double>(std::ranges::count_if(jobs, is_short));
  Waits waits;
  for (const Job& job : jobs) {
    const double hours = static_cast<double>(job.wait().count()) / 3600;
    waits.mean += hours / count;
    waits.longest = std::max(waits.longest, hours);
    if (is_short(job)) waits.mean_of_short_jobs += hours / short_count;
    waits.restarts_per_job += static_cast<double>(job.stretches.size() - 1) / count;
  }
  return waits;
}

}  // namespace

Result<> print_stretches(const std::string& trace, Order order) {
  std::vector<Job> jobs = TRY(read_trace(trace));
  run_on_server(jobs, order);
  for (const Job& job : jobs) {
    for (const auto& [start, end] : job.stretches)
      fmt::print("{} {} {}\n", job.waiting.job, start.time_since_epoch().count(), end.time_since_epoch().count());
  }
  return {};
}

Result<> compare_on_traces(const Strings& traces) {
  std::vector<std::vector<Job>> servers;
  for (const std::string& trace : traces) servers.push_back(TRY(read_trace(trace)));
  const auto weight = 1 / static_cast<double>(servers.size());
  fmt::print(
      "| Order | Mean wait, to FCFS | Longest wait, to FCFS | Mean wait of jobs under an hour, h | Restarts a job |\n");
  for (const auto& [name, order] : {std::pair("FCFS", Order::kFirstCome), std::pair("berth", Order::kBerths),
                                    std::pair("berth, with every job preemptible", Order::kAllPreemptible)}) {
    // The ratios are geometric means.
    Waits overall{.mean = 1, .longest = 1};
    for (const std::vector<Job>& jobs : servers) {
      const Waits peer = waits_with(jobs, Order::kFirstCome);
      const Waits own = waits_with(jobs, order);
      if (peer.mean == 0) return bad_input("no job of one of the traces waits, so there is nothing to compare");
      overall.mean *= std::pow(own.mean / peer.mean, weight);
      overall.longest *= std::pow(own.longest / peer.longest, weight);
      overall.mean_of_short_jobs += own.mean_of_short_jobs * weight;
      overall.restarts_per_job += own.restarts_per_job * weight;
    }
    fmt::print("| {} | {:.3f} | {:.2f} | {:.0f} | {:.1f} |\n", name, overall.mean, overall.longest,
               overall.mean_of_short_jobs, overall.restarts_per_job);
  }
  return {};
}

}  // namespace berth::replay
