#include "engines/slurm/hooks.h"

#include <unistd.h>

#include "engines/slurm/allocation.h"
#include "engines/slurm/job_cgroup.h"
#include "engines/slurm/watcher.h"
#include "health/readings.h"
#include "history/spool.h"
#include "sys/environment.h"
#include "sys/host.h"

namespace berth::engines::slurm {
namespace {

using history::Spool;
using sys::variable;

Result<Record> record_of_this_job() {
  Record record{.engine = "slurm",
                .cluster = variable("SLURM_CLUSTER_NAME"),
                .job = variable("SLURM_JOB_ID"),
                .attempt = to_number<std::uint32_t>(variable("SLURM_JOB_RESTART_COUNT")).value_or(0),
                .host = variable("SLURMD_NODENAME"),
                .user = variable("SLURM_JOB_USER"),
                .partition = variable("SLURM_JOB_PARTITION"),
                .account = variable("SLURM_JOB_ACCOUNT")};
  if (!is_digits(record.job)) return fail("SLURM_JOB_ID is {}, so slurmd did not start this", quote(record.job));
  if (record.host.empty()) record.host = sys::host_name();
  return record;
}

// Nothing for a node that has no GPUs, whose jobs are not recorded.
std::optional<NodeFacts> add_cards(Record& record) {
  const std::string indices = variable("SLURM_JOB_GPUS");
  if (indices.empty()) return node_has_cards() ? std::optional(NodeFacts()) : std::nullopt;
  NodeFacts facts = facts_of_node(record.host, Seconds(2));
  take_prolog_variables(record, indices, variable("CUDA_VISIBLE_DEVICES"), facts);
  return facts;
}

// The job's latest record that has not ended.
std::optional<history::Spooled> open_record_of(const std::string& job, const std::string& host, const Spool& spool) {
  const std::vector<history::Spooled> open = spool.open_records(job, host);
  if (open.empty() || open.back().record.outcome.state != JobState::kRunning) return std::nullopt;
  return open.back();
}

// A task may have only some of its step's cards. MIG instances share a device file, so only the watcher tells them
// apart.
Strings cards_of_this_task(const std::string& job, const std::string& host, const Spool& spool) {
  std::optional<history::Spooled> open = open_record_of(job, host, spool);
  if (!open) return {};
  const std::string of_step = wait_for_watcher(open->record);
  if (open->record.is_unchecked()) open = open_record_of(job, host, spool);
  Strings uuids;
  for (const Gpu& card : open ? open->record.gpus : std::vector<Gpu>()) {
    if (card.uuid.empty() || (!of_step.empty() && !contains(of_step, card.uuid + '\n'))) continue;
    if (::access(card.device_file().c_str(), R_OK | W_OK) == 0) uuids.push_back(card.uuid);
  }
  return uuids;
}

// Cancelled and requeued jobs also end with 0:0.
Outcome outcome_in_epilog() {
  const std::string exit = variable("SLURM_JOB_EXIT_CODE2");
  const int code = to_number<int>(cut(exit, ':').first).value_or(0);
  const int signal = to_number<int>(cut(exit, ':').second).value_or(0);
  if (signal > 0 && signal < 65) return {.exit_code = 128 + signal, .signal = signal};
  if (code != 0) return {.state = JobState::kFailed, .exit_code = code};
  return {.reason = "Slurm has not said whether it completed; `berth history sync` asks"};
}

}  // namespace

Result<std::string> prolog(const queue::Home& home) {
  Record record = TRY(record_of_this_job());
  record.started = sys::now();
  record.outcome.state = JobState::kRunning;
  const std::optional<NodeFacts> facts = add_cards(record);
  if (!facts) return "";
  const Spool spool(home.spool_folder());
  TRY(spool.put(record));
  if (record.is_unchecked() && !facts->cards.empty()) TRY(start_watcher(spool, record, *facts));
  return "";
}

Result<std::string> epilog(const queue::Home& home) {
  const Spool spool(home.spool_folder());
  Record record = TRY(record_of_this_job());
  // On a requeue the restart count has already gone up, so the Prolog's record is found by the job alone.
  std::optional<history::Spooled> open = open_record_of(record.job, record.host, spool);
  if (open && !open->record.gpus.empty()) {
    wait_for_watcher(open->record);
    open = open_record_of(record.job, record.host, spool);
  }
  if (open) record = open->record;
  if (!open && !add_cards(record)) return "";
  record.ended = sys::now();
  record.outcome = outcome_in_epilog();
  record.usage = health::usage_of(home.health_folder(), record);
  TRY(spool.put(record));
  if (!open) return "";
  TRY(Spool::remove(open->path));
  // A watcher that is still there now finds its record gone, and ends.
  wait_for_watcher(record);
  return "";
}

Result<std::string> task_prolog(const queue::Home& home) {
  const Record job = TRY(record_of_this_job());
  // In a step of a heterogeneous job, SLURM_JOB_ID is that of the first part, and the record is under each part's own.
  const Strings uuids = cards_of_this_task(job_of_own_step().value_or(job.job), job.host, Spool(home.spool_folder()));
  const std::string task = variable("SLURM_ARRAY_TASK_ID");
  const std::string id = is_digits(task) ? printable(variable("SLURM_ARRAY_JOB_ID")) + "_" + task : job.job;
  // What is empty is unset, so that a job submitted from inside another inherits nothing that describes that one.
  const auto line = [](std::string_view name, std::string_view value) {
    return value.empty() ? fmt::format("unset BERTH_{}\n", name) : fmt::format("export BERTH_{}={}\n", name, value);
  };
  std::string lines = line("JOB_ID", id) + line("GPU_UUIDS", join(uuids, ","));
  for (const std::string_view name : words("ARRAY_JOB_ID ARRAY_TASK_ID ARRAY_TASK_COUNT"))
    lines += line(name, leading_digits(variable(fmt::format("SLURM_{}", name).c_str())));
  return lines;
}

}  // namespace berth::engines::slurm
