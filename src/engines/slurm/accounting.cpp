#include "engines/slurm/accounting.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <ranges>
#include <set>
#include <span>

#include "base/host_list.h"
#include "engines/slurm/commands.h"
#include "sys/host.h"

namespace berth::engines::slurm {
namespace {

// "1:0", or in some releases a wait status.
Outcome outcome_of(std::string_view state, std::string_view exit) {
  Outcome outcome{.state = state_in(state)};
  const int first = to_number<int>(cut(exit, ':').first).value_or(0);
  const int code = contains(exit, ":") ? first : first / 256;
  const int signal = contains(exit, ":") ? to_number<int>(cut(exit, ':').second).value_or(0) : first % 128;
  if (!has_ended(outcome.state)) return outcome;
  if (signal > 0 && signal < 65) outcome.signal = signal;
  // Slurm's error 4021, of which only the low bits are kept.
  if (signal == 53 && outcome.state == JobState::kFailed)
    outcome.reason = "Slurm could not open its output, error or input file; the folder must be on the node";
  if (outcome.signal || code != 0 || outcome.state == JobState::kCompleted)
    outcome.exit_code = outcome.signal ? 128 + signal : code;
  return outcome;
}

// The fields are raw id, id, state, exit, submit, start, end, cluster, user and, last of all, name.
Record record_of(const Strings& row) {
  Record record{.engine = "slurm",
                .cluster = row[7],
                .job = row[1],
                .user = row[8],
                .name = row.back(),
                .outcome = outcome_of(row[2], row[3]),
                .submitted = time_in(row[4]),
                .started = time_in(row[5]),
                .raw_job = row[0] == row[1] ? "" : row[0]};
  if (has_ended(record.outcome.state)) record.ended = time_in(row[6]);
  return record;
}

// Ids wrap and jobs are requeued, so it is the attempt that ran nearest to when the node's hook did.
const Record* attempt_at(const Record& record, const std::vector<Record>& attempts) {
  Seconds least{600};
  const Record* nearest = nullptr;
  for (const Record& each : attempts) {
    if (!each.started || (!record.cluster.empty() && !same_but_for_case(each.cluster, record.cluster))) continue;
    const Seconds apart =
        std::max({Seconds(0), *each.started - record.moment(), record.moment() - each.ended.value_or(record.moment())});
    if (apart < least) std::tie(least, nearest) = std::pair(apart, &each);
  }
  return nearest;
}

Record completed_by(Record record, const Record& theirs) {
  record.job = theirs.job;
  record.raw_job = theirs.raw_job;
  record.name = theirs.name.empty() ? theirs.job : theirs.name;
  record.submitted = theirs.submitted;
  if (record.user.empty()) record.user = theirs.user;
  // Before 25.11, sacct takes 128 off an exit code that has as much.
  const std::optional<int> own = std::exchange(record.outcome, theirs.outcome).exit_code;
  if (!theirs.outcome.signal && own == theirs.outcome.exit_code.value_or(0) + 128 &&
      theirs.outcome.state == JobState::kFailed)
    record.outcome.exit_code = own;
  // The end is part of the key of a record that has no start.
  if (!record.ended) record.ended = theirs.ended;
  return record;
}

// The controller is ahead of the database, but has only the latest attempt.
std::optional<Record> complete_one(const Record& record, const std::vector<Record>& accounted,
                                   const std::vector<Record>& live) {
  const Record* const latest =
      live.empty() || !same_but_for_case(live[0].cluster, record.cluster) ? nullptr : live.data();
  const bool is_latest = latest != nullptr && latest->attempt == record.attempt && attempt_at(record, live) != nullptr;
  const Record* const theirs = is_latest ? latest : attempt_at(record, accounted);
  if (theirs != nullptr && (has_ended(theirs->outcome.state) || record.outcome.state == JobState::kRunning))
    return completed_by(record, *theirs);
  if (latest == nullptr || latest->attempt <= record.attempt || !record.ended) return std::nullopt;
  Record requeued = *latest;
  requeued.outcome = {.state = JobState::kRequeued};
  return completed_by(record, requeued);
}

// The fields are raw id, state, exit, submit, start, end, cluster, nodes and name. A job's steps follow its own row.
struct AccountedSteps {
  std::vector<Record> attempts;
  std::vector<std::vector<Strings>> rows;  // Those of each attempt's numbered steps.
};

std::map<std::string, AccountedSteps> steps_in_accounting(const Strings& ids) {
  std::map<std::string, AccountedSteps> jobs;
  for (Strings& row : ask_sacct_with_steps("JobIDRaw State ExitCode Submit Start End Cluster NodeList JobName",
                                           join(ids, ","), {"--duplicates"})
                          .value_or(std::vector<Strings>())) {
    const auto [id, step] = cut(row[0], '.');
    AccountedSteps& job = jobs[std::string(id)];
    if (step.empty()) {
      job.attempts.push_back({.cluster = row[6], .started = time_in(row[4]), .ended = time_in(row[5])});
      job.rows.emplace_back();
    } else if (!job.rows.empty() && !leading_digits(step).empty()) {
      job.rows.back().push_back(std::move(row));
    }
  }
  return jobs;
}

JobStep step_in_row(const Strings& row) {
  JobStep step{.number = to_number<std::uint32_t>(leading_digits(cut(row[0], '.').second)).value_or(kMostSteps),
               .name = row.back(),
               .outcome = outcome_of(row[1], row[2]),
               .started = time_in(row[4]),
               .ended = time_in(row[5])};
  // Slurm calls a step cancelled whichever signal has ended it, even one that says that it crashed.
  constexpr std::array kCrashes = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV};
  if (step.outcome.state == JobState::kCancelled && std::ranges::count(kCrashes, step.outcome.signal.value_or(0)) > 0)
    step.outcome.state = JobState::kFailed;
  return step;
}

void add_steps_of_node(Record& record, const AccountedSteps& job) {
  const Record* const attempt = attempt_at(record, job.attempts);
  if (attempt == nullptr) return;
  std::vector<JobStep> steps;
  for (const Strings& row : job.rows[static_cast<std::size_t>(attempt - job.attempts.data())]) {
    if (std::ranges::count(expand_host_list(row[7]).value_or(Strings()), record.host) == 0) continue;
    JobStep& step = steps.emplace_back(step_in_row(row));
    if (record.gpus.empty() && record.note.empty()) step.cards.emplace();
  }
  record.steps.merge(StepList(steps));
}

}  // namespace

Result<std::vector<Record>> jobs_in_controller(const std::string& selection) {
  std::vector<Record> records;
  for (const Strings& row :
       TRY(ask_squeue("JobID JobArrayID State exit_code SubmitTime StartTime EndTime Cluster UserName RestartCnt Name",
                      {"--states=all", selection}))) {
    records.push_back(record_of(row));
    records.back().attempt = to_number<std::uint32_t>(row[9]).value_or(0);
  }
  return records;
}

std::vector<Record> jobs_in_accounting(const Strings& ids) {
  std::vector<Record> records;
  for (const Strings& row : ask_sacct("JobIDRaw JobID State ExitCode Submit Start End Cluster User JobName",
                                      join(ids, ","), {"--duplicates"})
                                .value_or(std::vector<Strings>()))
    records.push_back(record_of(row));
  // If a short job's end reaches slurmdbd before its start, it has this name and no array id for a while.
  std::erase_if(records, [](const Record& each) {
    return each.name == "allocation" && sys::now() - each.moment() < kAccountingLag;
  });
  return records;
}

std::vector<Record> complete(const std::vector<Record>& records, bool waits_for_accounting) {
  constexpr std::size_t kAtOnce = 2000;
  std::vector<Record> completed;
  for (std::size_t at = 0; at < records.size(); at += kAtOnce) {
    const std::span<const Record> some = std::span(records).subspan(at, std::min(kAtOnce, records.size() - at));
    std::set<std::string> ids;
    for (const Record& record : some) {
      if (is_digits(record.own_number())) ids.insert(record.own_number());
    }
    if (ids.empty()) continue;
    std::map<std::string, std::vector<Record>> accounted;
    std::map<std::string, std::vector<Record>> live;
    for (const Record& each : jobs_in_accounting({ids.begin(), ids.end()}))
      accounted[each.own_number()].push_back(each);
    for (const Record& each :
         jobs_in_controller("--jobs=" + join({ids.begin(), ids.end()}, ",")).value_or(std::vector<Record>()))
      live[each.own_number()].push_back(each);
    for (const Record& record : some) {
      const std::vector<Record>& attempts = accounted[record.own_number()];
      std::optional<Record> better = complete_one(record, attempts, live[record.own_number()]);
      if (!better) continue;
      const bool has_just_ended = better->ended && sys::now() - *better->ended < kAccountingLag;
      if (!waits_for_accounting || !attempts.empty() || !has_just_ended) completed.push_back(*std::move(better));
    }
  }
  return completed;
}

void add_accounted_steps(std::vector<Record>& records) {
  constexpr std::size_t kAtOnce = 200;
  for (std::size_t at = 0; at < records.size(); at += kAtOnce) {
    const std::span<Record> some = std::span(records).subspan(at, std::min(kAtOnce, records.size() - at));
    const auto is_slurms = [](const Record& record) {
      return record.engine == "slurm" && is_digits(record.own_number());
    };
    std::set<std::string> ids;
    for (const Record& record : some | std::views::filter(is_slurms)) ids.insert(record.own_number());
    if (ids.empty()) continue;
    std::map<std::string, AccountedSteps> jobs = steps_in_accounting({ids.begin(), ids.end()});
    for (Record& record : some | std::views::filter(is_slurms)) add_steps_of_node(record, jobs[record.own_number()]);
  }
}

Result<> write_admin_comment(const Record& record) {
  const std::string& id = record.own_number();
  const std::vector<Strings> rows = TRY(ask_sacct("JobIDRaw AdminComment", id));
  const auto row = std::ranges::find(rows, id, [](const Strings& each) { return each[0]; });
  if (row == rows.end()) return fail("job {} is not in Slurm's accounting, so its AdminComment was not set", id);
  Strings parts;
  for (const std::string_view word : words((*row)[1])) {
    if (!word.starts_with("gpus=")) parts.emplace_back(word);
  }
  // sacctmgr turns what it is given to lower case, and changes quotes.
  if (const std::string others = join(parts, " ");
      lower(others) != others || others.find_first_of("'\"\\") != std::string::npos)
    return fail("job {} has an AdminComment that sacctmgr would alter, so its cards were not added", id);
  Strings cards;
  for (const Gpu& card : record.gpus)
    cards.push_back(fmt::format("{}:{}", card.host, card.uuid.empty() ? "unknown" : card.uuid));
  parts.push_back("gpus=" + join(cards, ","));
  // One task's own number is also its array's, by which all of them would be changed.
  TRY(ask({"sacctmgr", "--immediate", "modify", "job", "where", "jobid=" + record.job, "set",
           "AdminComment=" + join(parts, " ")}));
  return {};
}

}  // namespace berth::engines::slurm
