#include "engines/sge/hooks/assignment.h"

#include <unistd.h>

#include <algorithm>

#include "engines/sge/hooks/need.h"
#include "formats/sge/resource_map.h"
#include "gpu/card_lock.h"
#include "gpu/kernel.h"
#include "gpu/probe.h"
#include "queue/allocation.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/waiting.h"

namespace berth::engines::sge {
namespace {

using formats::sge::ActiveJob;

// Takes free cards, up to the job's count. If there are `ids`, it takes only cards that they name. Returns what stood
// in the way of each card that it passed over.
Strings take_free_cards(std::uint32_t count, const Strings& ids, const std::vector<GpuStatus>& cards,
                        Assignment& assignment) {
  std::vector<Gpu>& taken = assignment.claim.record.gpus;
  Strings obstacles;
  for (const GpuStatus& status : cards) {
    const std::optional<std::string> id = formats::sge::id_of_card(status.gpu, ids);
    if (taken.size() == count || (!ids.empty() && !id) || std::ranges::count(taken, status.gpu) > 0) continue;
    Result<sys::Fd> lock = status.is_free() ? gpu::take_lock(gpu::lock_address(status.gpu, "")) : fail("");
    if (lock) {
      taken.push_back(status.gpu);
      assignment.card_locks.push_back(*std::move(lock));
    } else {
      obstacles.push_back(fmt::format("{} is {}", name_cards({status.gpu}), status.describe_state()));
    }
  }
  return obstacles;
}

Result<> take_cards(const Need& need, bool may_substitute, const std::vector<GpuStatus>& cards,
                    Assignment& assignment) {
  Record& record = assignment.claim.record;
  const Strings obstacles = take_free_cards(need.count, need.ids, cards, assignment);
  const auto with_obstacles = [&](const std::string& text) {
    return obstacles.empty() ? text : fmt::format("{}: {}", text, join(obstacles, ", "));
  };
  // The engine knows nothing of drains, and would choose the same card again and again.
  // For a job with scopes it can also name one id twice, and waiting would not help.
  may_substitute = (may_substitute || need.ids.size() < need.count) && !need.ids.empty() && !need.substitutes.empty();
  if (record.gpus.size() < need.count && may_substitute) {
    take_free_cards(need.count, need.substitutes, cards, assignment);
    std::ranges::sort(record.gpus, {}, &Gpu::index);
    record.add_note(with_obstacles(
        fmt::format("it got other cards than {}={}, which Grid Engine chose", need.map, join(need.ids, " "))));
  }
  if (record.gpus.size() == need.count) return {};
  return Failure({.message = with_obstacles(fmt::format("it needs {}, and {} has {} free", count_of(need.count, "GPU"),
                                                        sys::host_name(), record.gpus.size())),
                  .code = EBUSY});
}

// What SGE_HGR_ should have said.
std::string ids_variable(const Need& need, const std::vector<Gpu>& cards) {
  Strings known = need.ids;
  append(known, need.substitutes);
  Strings ids;
  for (const Gpu& card : cards) {
    if (std::optional<std::string> id = formats::sge::id_of_card(card, known)) ids.push_back(*std::move(id));
  }
  return fmt::format("SGE_HGR_{}={}", need.map, join(ids, " "));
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
                            : gpu::cuda_names(claim.record.gpus, all, claim.cgroup.confines());
  std::vector<queue::VisibleCard> grants;
  grants.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) grants.push_back({.gpu = claim.record.gpus[i], .cuda_name = names[i]});
  Strings variables = {"BERTH_JOB_ID=" + claim.record.job, fmt::format("JOB_ID={}", job.number),
                       "SGE_JOB_SPOOL_DIR=" + sys::resolve_path(job.job_folder, job.parallel_task)};
  variables.push_back(fmt::format("TMPDIR={}", sys::find_variable(job.environment, "TMPDIR")));
  if (job.is_array)
    append(variables,
           {fmt::format("BERTH_ARRAY_JOB_ID={}", job.number), fmt::format("BERTH_ARRAY_TASK_ID={}", job.task),
            fmt::format("BERTH_ARRAY_TASK_COUNT={}", size_of_array(job))});
  const bool sees_only_own = claim.cgroup.confines() && !assignment.confinement.can_be_left();
  const queue::Company with_amd = sees_only_own ? queue::Company::kOnlyOwnCards : queue::Company::kAmd;
  queue::show_cards(grants, variables,
                    std::ranges::count(all, Make::kAmd, &Gpu::make) > 0 ? with_amd : queue::Company::kNoAmd);
  if (assignment.confinement.user_manager == isolate::UserManager::kHidden)
    sys::set_variable(variables, isolate::kSessionBusVariable, isolate::kNoSessionBus);
  return variables;
}

Result<isolate::Confinement> required_confinement(const config::Settings& settings) {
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

Result<Assignment> try_to_assign(const queue::Home& home, const config::Settings& settings, const ActiveJob& job,
                                 const Need& need, bool is_last_try, const gpu::NvmlReport& nvml,
                                 std::vector<Record>& swept) {
  Claims claims = TRY(Claims::lock(Seconds(60)));
  swept = claims.sweep();
  const std::vector<GpuStatus> cards = card_states(home, nvml, claims.all(), settings.idle_memory);
  Assignment assignment;
  // Under the lock, because every job's wrapper tries out the same trial cgroup.
  assignment.confinement = TRY(required_confinement(settings));
  const isolate::Cgroup& top = assignment.confinement.top;
  Claim& claim = assignment.claim;
  claim = {.name = fmt::format("job-{}-{}", job.record.job, ::getpid()),
           .job_folder = job.job_folder,
           .wrapper = sys::identify(::getpid()),
           .record = job.record,
           .is_task = !job.parallel_task.empty()};
  claim.cgroup = top.child(claim.name);
  claim.has_master = !claim.is_task;
  if (const Claim* const sibling = sibling_of(job, claims.all())) {
    std::tie(claim.record, claim.has_master) = std::tie(sibling->record, sibling->has_master);
    assignment.is_first = false;
  } else {
    TRY(take_cards(need, is_last_try, cards, assignment));
    for (Gpu& card : claim.record.gpus) card.host = claim.record.host;
    claim.record.started = sys::now();
    claim.record.outcome.state = JobState::kRunning;
    claim.record.isolation = isolate::to_string(top.mechanism);
  }
  std::vector<Gpu> all;
  all.reserve(cards.size());
  for (const GpuStatus& status : cards) all.push_back(status.gpu);
  // A stored claim lacks what leads to an instance, and an AMD card's name.
  for (Gpu& own : claim.record.gpus) {
    if (const auto same = std::ranges::find(all, own.uuid, &Gpu::uuid); same != all.end())
      std::tie(own.capabilities, own.rocm_name) = std::tie(same->capabilities, same->rocm_name);
  }
  assignment.variables = variables_for(job, assignment, all);
  if (!need.map.empty()) assignment.variables.push_back(ids_variable(need, claim.record.gpus));
  for (const Gpu& card : all) {
    if (card.minor && top.confines() && std::ranges::count(claim.record.gpus, card.minor, &Gpu::minor) == 0)
      assignment.denied_files.push_back(card.device_file());
  }
  // The claim comes first, so that a sweep finds whatever is made after it.
  Result<> made = claims.add(claim, assignment.variables).and_then([&] {
    return claim.cgroup.create({.denied = gpu::devices_outside(claim.record.gpus, all)});
  });
  if (made) return assignment;
  claim.cgroup.remove();
  claims.drop(claim);
  return Failure(std::move(made.error()));
}

}  // namespace

Result<Assignment> assign(const queue::Home& home, const std::string& folder, const ActiveJob& job) {
  // The engine frees a job's count a moment before its last processes have gone from the card.
  constexpr Seconds kPatience{3};
  const config::Settings settings = TRY(home.settings());
  const Need need = TRY(need_of(folder, job));
  for (const sys::Instant deadline = sys::deadline_in(kPatience);; sys::sleep_for(Millis(250))) {
    gpu::NvmlReport nvml{.installed = false};
    if (need.count > 0 && (sibling_of(job, Claims::peek()) == nullptr || !gpu::mig_instances().empty()))
      nvml = gpu::ask_nvml(settings.probe_timeout);
    std::vector<Record> swept;
    const bool is_last_try = sys::steady_now() > deadline;
    Result<Assignment> assignment = try_to_assign(home, settings, job, need, is_last_try, nvml, swept);
    for (const Record& record : swept) spool_record(home, record);
    if (assignment || assignment.error().code != EBUSY || is_last_try) return assignment;
  }
}

}  // namespace berth::engines::sge
