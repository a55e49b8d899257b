#include "engines/cluster_engine.h"

#include <algorithm>
#include <ranges>

#include "base/version.h"
#include "check/why.h"
#include "engines/history.h"
#include "health/readings.h"
#include "model/record_join.h"
#include "sys/signals.h"
#include "sys/terminal.h"

namespace berth::engines {
namespace {

void name_recorded_cards(const queue::Home& home, const Record& job, Explanation& answer) {
  std::vector<Record> attempts =
      join_nodes(records_or_none(home, {job.engine, job.cluster}, {.job = job.own_number()}));
  std::erase_if(attempts, [&](const Record& each) { return each.own_number() != job.own_number(); });
  if (attempts.empty()) return;
  answer.notes.push_back("it was given " + name_cards(attempts.back().gpus));
  if (!attempts.back().note.empty()) answer.notes.push_back(attempts.back().note);
}

}  // namespace

Result<> check_holdable(std::string_view job, const std::vector<Record>& tasks) {
  if (std::ranges::any_of(tasks, [](const Record& task) { return task.outcome.state == JobState::kPending; }))
    return {};
  return fail("job {} cannot be held: it {}", job,
              std::ranges::all_of(tasks, is_over) ? "has ended" : "is already running");
}

Tally tally_of(const std::map<std::string, Record>& ended, bool is_partial) {
  Tally tally{.is_partial = is_partial};
  for (const auto& [id, task] : ended) {
    ++(task.outcome.state == JobState::kCompleted ? tally.completed : tally.not_completed);
    if (task.outcome.state != JobState::kCompleted) tally.examples.push_back(task);
  }
  return tally;
}

bool Origin::could_have_made(const Record& record) const {
  return record.engine == engine &&
         (cluster.empty() || record.cluster.empty() || same_but_for_case(cluster, record.cluster));
}

std::vector<Record> records_or_none(const queue::Home& home, const Origin& origin, const history::Query& query) {
  Result<std::vector<Record>> records =
      history_to_read(home).and_then([&](const auto& store) { return history::find_all(*store, query); });
  if (!records) {
    sys::tell(Failure(records.error()).in("the cards' identities are missing").error());
    return {};
  }
  std::erase_if(*records, [&](const Record& each) { return !origin.could_have_made(each); });
  return *std::move(records);
}

Failure ClusterEngine::refusal(Error said, const Request& request, const std::string& script) {
  const Result<Explanation> why = explain_request(request, script);
  if (!why || why->verdict != Explanation::Verdict::kCannotRun || why->only_engine_knows_why)
    return Failure(std::move(said));
  return fail("{} ({})", why->summary, said.message)
      .help(why->nearest.empty() ? "`berth why` goes through the nodes"
                                 : "the nearest request that would run is " + why->nearest);
}

void ClusterEngine::tell_if_stuck(const JobId& job, const std::vector<Record>& tasks) {
  for (const Record& task : tasks) {
    if (task.outcome.state == JobState::kPending && !task.outcome.reason.empty() && told_stuck_.insert(job).second)
      sys::tell({.message = fmt::format("job {} {}", task.job, task.outcome.reason),
                 .help = fmt::format("`berth why {}` says more", task.job)});
  }
}

Result<Tally> ClusterEngine::wait(const Strings& ids, const Vigil& vigil) {
  return ids.empty() ? wait_for_all_mine(vigil) : wait_for(TRY(parse_job_ids(ids)), vigil);
}

Result<Tally> ClusterEngine::wait_for(const std::vector<JobId>& jobs, const Vigil& vigil) {
  // A mistyped id is reported now, and not after hours of waiting for the others.
  std::vector<std::vector<Record>> known;
  for (const JobId& job : jobs) {
    if (is_this_job(job)) return fail("a job cannot wait for itself");
    known.push_back(TRY(tasks_of(job)));
  }
  std::map<std::string, Record> ended;
  Pause pause;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    for (bool is_first = true;; is_first = false) {
      for (const Record& task : known[i] | std::views::filter(is_over)) ended[task.job] = task;
      if (std::ranges::all_of(known[i], is_over)) break;
      tell_if_stuck(jobs[i], known[i]);
      if (!is_first && vigil.has_run_out()) return tally_of(ended, true);
      if (vigil.show_progress) vigil.show_progress(jobs[i], count_tasks(known[i]));
      if (!is_first) pause.take(vigil.deadline);
      known[i] = TRY(tasks_of(jobs[i]));
    }
  }
  for (const JobId& job : jobs) note_waited(job);
  return tally_of(ended, false);
}

Result<> ClusterEngine::logs(const std::string& id, const queue::LogOptions& options) {
  const bool follow = options.follow;
  const JobId job = TRY(parse_job_id(id));
  std::optional<queue::Tail> tail;
  for (Pause pause;; pause.take()) {
    const std::vector<Record> tasks = TRY(tasks_of(job));
    const Record& task = tasks.front();
    tell_if_stuck(job, tasks);
    if (task.outcome.state != JobState::kPending && !tail)
      tail.emplace(TRY(output_of(task, Stream::kOutput))).keep_to_last(options.lines);
    if (tail) TRY(tail->copy_new());
    if (!tail && !follow) sys::tell(fmt::format("job {0} has not started; `berth logs -f {0}` waits for it", id));
    if (tail && is_over(task) && !tail->found())
      return fail("job {} is {}, and left no output here", id, describe(task.outcome));
    if (!follow || is_over(task)) return {};
  }
}

Result<QueueListing> ClusterEngine::queue(const std::string& user, std::optional<std::size_t> most_waiting) {
  QueueListing listing;
  listing.entries = TRY(entries_of(user));
  const auto waiting =
      static_cast<std::size_t>(std::ranges::count(listing.entries, JobState::kPending, &QueueEntry::state));
  listing.cut_short = most_waiting && waiting > *most_waiting;
  listing.entries.resize(listing.entries.size() - waiting + std::min(waiting, most_waiting.value_or(waiting)));
  return listing;
}

Result<std::vector<GpuStatus>> ClusterEngine::gpus() {
  std::vector<GpuStatus> all = TRY(cards());
  health::add_readings(home_.health_folder(), TRY(home_.settings()).idle_after, all);
  return all;
}

Result<Status> ClusterEngine::status() {
  const std::vector<GpuStatus> all = TRY(cards());
  Status status{.engine = std::string(name()),
                .version = std::string(version()),
                .home = home_.folder(),
                .shared = true,
                .isolation = isolation(),
                .discovery = std::string(name()),
                .gpus = static_cast<std::uint32_t>(all.size()),
                .free_gpus = static_cast<std::uint32_t>(std::ranges::count_if(all, &GpuStatus::is_free))};
  for (const QueueEntry& entry : TRY(entries_of("")))
    (entry.state == JobState::kPending ? status.waiting : status.running) +=
        std::max<std::uint64_t>(1, count_indices(entry.tasks));
  return status;
}

Result<Explanation> ClusterEngine::explain_job(const std::string& id) {
  using Verdict = Explanation::Verdict;
  const std::vector<Record> tasks = TRY(tasks_of(TRY(parse_job_id(id))));
  const auto urgency = [](const Record& task) {
    const JobState state = task.outcome.state;
    return std::tuple(state != JobState::kPending, has_ended(state), state == JobState::kCompleted);
  };
  const Record& job = *std::ranges::min_element(tasks, {}, urgency);
  if (job.outcome.state == JobState::kPending) return explain_pending(job);
  Explanation answer{.verdict = Verdict::kRunning,
                     .summary = fmt::format("job {} is {}", job.job, describe(job.outcome))};
  name_recorded_cards(home_, job, answer);
  if (!has_ended(job.outcome.state)) {
    explain_running(job, answer);
    return answer;
  }
  answer.verdict = job.outcome.state == JobState::kCompleted ? Verdict::kCompleted : Verdict::kFailed;
  if (answer.verdict == Verdict::kCompleted) return answer;
  if (const int signal = job.outcome.exit_code.value_or(0) - 128;
      job.outcome.state == JobState::kFailed && job.outcome.reason.empty() && signal > 0 && signal < 32)
    answer.notes.push_back(fmt::format("that is the code of a program killed by {}", sys::signal_name(signal)));
  check::add_what_output_says(end_of_output(job, Stream::kOutput), end_of_output(job, Stream::kErrors), answer);
  return answer;
}

}  // namespace berth::engines
