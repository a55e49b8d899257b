#include "engines/slurm/hooks.h"

#include <unistd.h>

#include "engines/slurm/node.h"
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
                .user = variable("SLURM_JOB_USER")};
  if (!is_digits(record.job)) return fail("SLURM_JOB_ID is {}, so slurmd did not start this", quote(record.job));
  if (record.host.empty()) record.host = sys::host_name();
  return record;
}

// Unconfined, CUDA takes Slurm's indices for its own ordinals.
std::string disagreement(const std::vector<Gpu>& allocated, const std::vector<Gpu>& all) {
  const std::string list = variable("CUDA_VISIBLE_DEVICES");
  Strings others;
  for (const std::uint32_t ordinal : formats::slurm::parse_indices(list).value_or(std::vector<std::uint32_t>())) {
    const auto seen = std::ranges::find(all, ordinal, &Gpu::index);
    if (seen != all.end() && std::ranges::count(allocated, seen->minor, &Gpu::minor) == 0)
      others.push_back(fmt::format("{} (/dev/nvidia{})", seen->uuid, seen->minor.value_or(0)));
  }
  if (others.empty()) return "";
  return fmt::format(
      "it was not confined, and CUDA_VISIBLE_DEVICES={} disagrees with Slurm's allocation: in PCI order it names {}",
      list, join(others, ", "));
}

// False for a node that has no GPUs, whose jobs are not recorded.
bool add_cards(Record& record) {
  const std::string written = variable("SLURM_JOB_GPUS");
  const std::optional<std::vector<std::uint32_t>> indices = formats::slurm::parse_indices(written);
  const formats::slurm::NodeHardware hardware = own_hardware(record.host, Seconds(2));
  if (written.empty()) return !hardware.cards.empty();
  const Result<NodeFacts> read = facts_of_node(record.host, hardware);
  const NodeFacts facts = read ? *read : NodeFacts{.indexed = {.doubt = read.error().message}};
  for (const std::uint32_t index : indices.value_or(std::vector<std::uint32_t>()))
    record.gpus.push_back(index < facts.indexed.cards.size() ? facts.indexed.cards[index]
                                                             : Gpu{.host = record.host, .slurm_index = index});
  const bool are_known = std::ranges::none_of(record.gpus, [](const Gpu& card) { return card.uuid.empty(); });
  Strings notes;
  if (!indices) notes.push_back(fmt::format("its cards are unknown: SLURM_JOB_GPUS was {}", quote(written)));
  if (!are_known)
    notes.push_back("a card is unknown: " + (facts.indexed.doubt.empty()
                                                 ? "it has no UUID, or slurm.conf does not have its index"
                                                 : facts.indexed.doubt));
  if (facts.indexed.has_mig) notes.emplace_back("the node has MIG instances, which are recorded as their parent cards");
  if (!facts.stale_file.empty())
    notes.push_back(facts.stale_file + " was changed after slurmd started, which may still go by the old one");
  if (read && are_known && !facts.confines && !facts.indexed.has_mig)
    notes.push_back(disagreement(record.gpus, hardware.cards));
  std::erase(notes, "");
  record.note = join(notes, "; ");
  if (read) record.isolation = facts.confines ? "cgroup" : "none";
  return true;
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
  if (add_cards(record)) TRY(Spool(home.spool_folder()).put(record));
  return "";
}

Result<std::string> epilog(const queue::Home& home) {
  const Spool spool(home.spool_folder());
  Record record = TRY(record_of_this_job());
  // On a requeue the restart count has already gone up, so the Prolog's record is found by the job alone.
  std::vector<history::Spooled> open = spool.open_records(record.job, record.host);
  const bool has_prolog = !open.empty() && open.back().record.outcome.state == JobState::kRunning;
  if (has_prolog) record = open.back().record;
  if (!has_prolog && !add_cards(record)) return "";
  record.ended = sys::now();
  record.outcome = outcome_in_epilog();
  record.usage = health::usage_of(home.health_folder(), record);
  TRY(spool.put(record));
  if (has_prolog) TRY(Spool::remove(open.back().path));
  return "";
}

Result<std::string> task_prolog(const queue::Home& home) {
  const Record job = TRY(record_of_this_job());
  const std::vector<history::Spooled> open = Spool(home.spool_folder()).open_records(job.job, job.host);
  const std::string task = variable("SLURM_ARRAY_TASK_ID");
  const std::string id = is_digits(task) ? printable(variable("SLURM_ARRAY_JOB_ID")) + "_" + task : job.job;
  Strings uuids;
  for (const Gpu& card : open.empty() ? std::vector<Gpu>() : open.back().record.gpus) {
    // A step may have only some of its job's cards.
    if (!card.uuid.empty() && ::access(fmt::format("/dev/nvidia{}", card.minor.value_or(0)).c_str(), R_OK | W_OK) == 0)
      uuids.push_back(card.uuid);
  }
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
