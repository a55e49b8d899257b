#include "engines/sge/assignment.h"

#include <unistd.h>

#include <algorithm>

#include "engines/sge/applied.h"
#include "gpu/card_lock.h"
#include "gpu/kernel.h"
#include "gpu/probe.h"
#include "model/gpu_selector.h"
#include "queue/allocation.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/waiting.h"

namespace berth::engines::sge {
namespace {

using formats::sge::ActiveJob;

struct Need {
  std::uint32_t count = 0;
  Strings ids;  // Those that the engine chose, if it chooses.
};

// The job's own script runs on its master host, and is the only one to have a `config` in the job's folder.
bool is_master_host(const ActiveJob& job) { return sys::exists(job.job_folder + "/config"); }

std::optional<formats::sge::Grant> grant_without_jsv(const std::string& folder, const ActiveJob& job) {
  const Result<Applied> applied = read_applied(folder);
  if (!applied) return std::nullopt;
  const std::string stem = fmt::format("{}/jobs/{:02}/{:04}/{:04}", sys::parent_of(sys::parent_of(job.job_folder)),
                                       job.number / 100'000'000, job.number / 10'000 % 10'000, job.number % 10'000);
  for (const std::string& path : {fmt::format("{}.{}", stem, job.task), stem + "/common"}) {
    const std::string bytes = sys::read_file(path).value_or("");
    if (const auto amount = formats::sge::thousandths_in_job_file(bytes, applied->resource))
      return formats::sge::Grant{.per = applied->per, .thousandths = *amount};
  }
  return std::nullopt;
}

Need need_of(const std::string& folder, const ActiveJob& job) {
  std::vector<formats::sge::Grant> grants;
  for (const std::string& variable : job.environment) {
    if (auto grant = formats::sge::grant_in_name(cut(variable, '=').first)) grants.push_back(*std::move(grant));
  }
  if (grants.empty()) grants.push_back(grant_without_jsv(folder, job).value_or(formats::sge::Grant()));
  const auto cards = [&](const formats::sge::Grant& grant) {
    return grant.cards_on_host(job.slots, is_master_host(job));
  };
  const formats::sge::Grant& least = *std::ranges::min_element(grants, {}, cards);
  Need need{.count = cards(least)};
  if (least.map.empty()) return need;
  for (const std::string_view id : words(sys::find_variable(job.environment, "SGE_HGR_" + least.map))) {
    if (need.ids.size() < need.count) need.ids.emplace_back(id);
  }
  return need;
}

// Sites write an RSMAP's ids as indices, UUIDs, device files, or names that end in the index, such as "gpu1".
bool has_id(const Gpu& card, const std::string& id) {
  const std::string ending = id.substr(id.find_last_not_of("0123456789") + 1);
  const Result<GpuSelector> selector = parse_gpu_selector(id.starts_with("GPU-") || id.starts_with("/") ? id : ending);
  return selector && selector->matches(card);
}

Result<> take_cards(const Need& need, const std::vector<GpuStatus>& cards, Assignment& assignment) {
  std::vector<Gpu>& taken = assignment.claim.record.gpus;
  Strings obstacles;
  for (const GpuStatus& status : cards) {
    const auto names_it = [&](const std::string& id) { return has_id(status.gpu, id); };
    if (taken.size() == need.count || (!need.ids.empty() && std::ranges::none_of(need.ids, names_it))) continue;
    Result<sys::Fd> lock = status.state() == "free" ? gpu::take_lock(gpu::lock_address(status.gpu, "")) : fail("");
    if (lock) {
      taken.push_back(status.gpu);
      assignment.card_locks.push_back(*std::move(lock));
    } else {
      obstacles.push_back(fmt::format("{} is {}", name_cards({status.gpu}), status.describe_state()));
    }
  }
  if (taken.size() == need.count) return {};
  return Failure(
      {.message = fmt::format("it needs {}, and {} has {} free{}{}", count_of(need.count, "GPU"), sys::host_name(),
                              taken.size(), obstacles.empty() ? "" : ": ", join(obstacles, ", ")),
       .code = EBUSY});
}

std::uint32_t size_of_array(const ActiveJob& job) {
  const auto number = [&](std::string_view name) {
    return std::max(1U, to_number<std::uint32_t>(sys::find_variable(job.environment, name)).value_or(1));
  };
  const std::uint32_t last = number("SGE_TASK_LAST");
  return ((last - std::min(last, number("SGE_TASK_FIRST"))) / number("SGE_TASK_STEPSIZE")) + 1;
}

Strings variables_for(const ActiveJob& job, const Assignment& assignment, const std::vector<Gpu>& all) {
  const Claim& claim = assignment.claim;
  const Strings names = assignment.confinement.can_be_left()
                            ? gpu::lasting_names(claim.record.gpus)
                            : gpu::cuda_names(claim.record.gpus, all, claim.cell.confines());
  std::vector<queue::Grant> grants;
  grants.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) grants.push_back({.gpu = claim.record.gpus[i], .cuda_name = names[i]});
  Strings variables = {"BERTH_JOB_ID=" + claim.record.job, fmt::format("JOB_ID={}", job.number),
                       "SGE_JOB_SPOOL_DIR=" + sys::resolve_path(job.job_folder, job.parallel_task)};
  variables.push_back(fmt::format("TMPDIR={}", sys::find_variable(job.environment, "TMPDIR")));
  if (job.is_array)
    append(variables,
           {fmt::format("BERTH_ARRAY_JOB_ID={}", job.number), fmt::format("BERTH_ARRAY_TASK_ID={}", job.task),
            fmt::format("BERTH_ARRAY_TASK_COUNT={}", size_of_array(job))});
  queue::show_cards(grants, variables);
  if (assignment.confinement.user_manager == isolate::UserManager::kHidden)
    sys::set_variable(variables, isolate::kSessionBusVariable, isolate::kNoSessionBus);
  return variables;
}

Result<isolate::Confinement> required_confinement(const formats::Settings& settings) {
  isolate::Confinement found =
      TRY(isolate::find_confinement({settings.isolation, settings.cgroup, settings.hide_user_manager}, "berth-sge"));
  if (found.top.confines() || settings.isolation == "none") return found;
  return fail("jobs cannot be confined on this host: {}", found.why_none);
}

// The latest claim of the same job, whose cards a task of a parallel job shares.
const Claim* sibling_of(const ActiveJob& job, const std::vector<Claim>& claims) {
  const Claim* latest = nullptr;
  for (const Claim& claim : claims) {
    if (claim.job_folder == job.job_folder && (latest == nullptr || claim.record.started > latest->record.started))
      latest = &claim;
  }
  return job.parallel_task.empty() ? nullptr : latest;
}

Result<Assignment> try_to_assign(const queue::Home& home, const formats::Settings& settings, const ActiveJob& job,
                                 const Need& need, const gpu::NvmlReport& nvml, std::vector<Record>& swept) {
  Claims claims = TRY(Claims::lock(Seconds(60)));
  swept = claims.sweep();
  const std::vector<GpuStatus> cards = card_states(home, nvml, claims.all(), settings.idle_memory);
  Assignment assignment;
  // Under the lock, because every job's wrapper tries out the same trial cell.
  assignment.confinement = TRY(required_confinement(settings));
  const isolate::Cell& top = assignment.confinement.top;
  Claim& claim = assignment.claim;
  claim = {.name = fmt::format("job-{}-{}", job.record.job, ::getpid()),
           .job_folder = job.job_folder,
           .wrapper = sys::identify(::getpid()),
           .record = job.record,
           .is_task = !job.parallel_task.empty()};
  claim.cell = top.child(claim.name);
  claim.has_master = !claim.is_task;
  if (const Claim* const sibling = sibling_of(job, claims.all())) {
    std::tie(claim.record, claim.has_master) = std::tie(sibling->record, sibling->has_master);
    assignment.is_first = false;
  } else {
    TRY(take_cards(need, cards, assignment));
    for (Gpu& card : claim.record.gpus) card.host = claim.record.host;
    claim.record.started = sys::now();
    claim.record.outcome.state = JobState::kRunning;
    claim.record.isolation = isolate::to_string(top.mechanism);
  }
  std::vector<Gpu> all;
  all.reserve(cards.size());
  for (const GpuStatus& status : cards) all.push_back(status.gpu);
  assignment.variables = variables_for(job, assignment, all);
  // The claim comes first, so that a sweep finds whatever is made after it.
  Result<> made = claims.add(claim, assignment.variables).and_then([&] {
    return claim.cell.create({.denied = gpu::devices_outside(claim.record.gpus, all)});
  });
  if (made) return assignment;
  claim.cell.remove();
  claims.drop(claim);
  return Failure(std::move(made.error()));
}

}  // namespace

Result<Assignment> assign(const queue::Home& home, const std::string& folder, const ActiveJob& job) {
  // The engine frees a job's count a moment before its last processes have gone from the card.
  constexpr Seconds kPatience{3};
  const formats::Settings settings = TRY(home.settings());
  const Need need = need_of(folder, job);
  for (const sys::Instant deadline = sys::deadline_in(kPatience);; sys::sleep_for(Millis(250))) {
    gpu::NvmlReport nvml{.installed = false};
    if (need.count > 0 && sibling_of(job, Claims::peek()) == nullptr) nvml = gpu::ask_nvml(settings.probe_timeout);
    std::vector<Record> swept;
    Result<Assignment> assignment = try_to_assign(home, settings, job, need, nvml, swept);
    for (const Record& record : swept) spool_record(home, record);
    if (assignment || assignment.error().code != EBUSY || sys::steady_now() > deadline) return assignment;
  }
}

}  // namespace berth::engines::sge
