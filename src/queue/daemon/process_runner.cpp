#include "queue/daemon/process_runner.h"

#include <algorithm>

#include "gpu/kernel.h"
#include "queue/step_log.h"
#include "queue/streams.h"

namespace berth::queue {
namespace {

isolate::Limits limits_for(const Resources& resources, const std::vector<Gpu>& cards, const std::vector<Gpu>& all,
                           const isolate::Confinement& confinement) {
  isolate::Limits limits;
  if (confinement.limits_memory) limits.memory = resources.memory;
  if (confinement.top.confines()) limits.denied = gpu::devices_outside(cards, all);
  return limits;
}

Company company_of(const std::vector<Gpu>& cards, const std::vector<Gpu>& all,
                   const isolate::Confinement& confinement) {
  const auto amd = std::ranges::count(all, Make::kAmd, &Gpu::make);
  if (amd == 0) return Company::kNoAmd;
  if (confinement.top.confines() && !confinement.can_be_left()) return Company::kOnlyOwnCards;
  if (amd < std::ssize(all)) return Company::kAmdAndOpenNvidia;
  const auto split_cards = std::ranges::count(all, GpuHealth::kSplit, &Gpu::health);
  if (std::ssize(cards) == amd - split_cards) return Company::kOnlyOwnCards;
  return Company::kAmd;
}

Strings visible_names(const std::vector<Gpu>& cards, const std::vector<Gpu>& all,
                      const isolate::Confinement& confinement) {
  if (confinement.can_be_left()) return gpu::lasting_names(cards);
  return gpu::cuda_names(cards, all, confinement.top.confines());
}

}  // namespace

// Returns the CPUs of the cards' NUMA nodes. It returns none, so that the task may run anywhere, if the tasks that are
// kept to those CPUs would then want more than there are.
std::string ProcessRunner::cpus_near(const std::vector<Gpu>& cards, std::uint32_t cpus) const {
  if (cpus == 0) return "";
  Indices near;
  for (const Gpu& card : cards) {
    const auto wiring = cards_.wirings().find(card.pci);
    if (wiring == cards_.wirings().end() || wiring->second.cpus.empty()) return "";
    for (const std::uint32_t cpu : cpus_in(wiring->second.cpus)) near.insert(cpu);
  }
  if (near.empty()) return "";
  std::size_t wanted = cpus;
  for (const auto& [id, task] : ledger_.running()) {
    const std::string& its_cpus = task.placement.cpu_list;
    if (!its_cpus.empty() &&
        std::ranges::any_of(cpus_in(its_cpus), [&](std::uint32_t cpu) { return near.contains(cpu); }))
      wanted += task.grant.cpus;
  }
  if (wanted > near.size()) return "";
  return to_string(compress(near));
}

Launch ProcessRunner::describe_launch(const Job& job, const JobId& id, Payload payload,
                                      const std::vector<Gpu>& cards) const {
  const JobRequest& request = job.request;
  const std::vector<Gpu>& all = cards_.node().cards;
  const isolate::Confinement& confinement = confiner_.confinement();
  const std::uint32_t index = id.task.value_or(0);
  const std::string name = payload.task_name.empty() ? request.name : payload.task_name;
  std::uint64_t array_size = payload.work.whole_array_size;
  if (array_size == 0 && request.array) array_size = count_indices(request.array->ranges);
  if (job.restarts_of(index) > 0) payload.streams.append = true;
  payload.streams = resolve_streams(
      std::move(payload.streams),
      {.job = id, .name = name, .user = job.user, .host = host_, .own_number = job.number_of(index)}, payload.folder);
  Launch launch{.payload = std::move(payload),
                .allocation = {.job = id,
                               .resources = request.resources,
                               .kill_wait = settings_.kill_wait,
                               .company = company_of(cards, all, confinement),
                               .own_number = job.number_of(index)},
                .name = name,
                .array_size = array_size,
                .time_limit = request.time_limit,
                .limits = limits_for(request.resources, cards, all, confinement),
                .attempt = job.restarts_of(index),
                .cpus = cpus_near(cards, request.resources.cpus),
                .hides_user_manager = confinement.user_manager == isolate::UserManager::kHidden,
                .kill_wait = settings_.kill_wait,
                .grace_time = settings_.grace_time};
  const Strings names = visible_names(cards, all, confinement);
  for (std::size_t i = 0; i < cards.size(); ++i)
    launch.allocation.grants.push_back({.gpu = cards[i], .cuda_name = names[i]});
  return launch;
}

Result<Placement> ProcessRunner::prepare(const Job& job, const JobId& id, Payload payload, const Grant& grant) {
  TRY(confiner_.renew());
  Supervisors::Slot slot = TRY(supervisors_.prepare(id));
  Launch launch = describe_launch(job, id, std::move(payload), grant.gpus());
  if (grant.is_lent) launch.allocation.kill_wait += settings_.grace_time;
  Placement placement{.host = host_,
                      .boot = boot_,
                      .cgroup = confiner_.confinement().top.child("job-" + to_string(id)),
                      .cpu_list = launch.cpus,
                      .output = launch.payload.streams.output,
                      .errors = launch.payload.streams.error,
                      .generation = kGeneration};
  if (placement.output.empty() && launch.payload.attachment == Attachment::kNone) placement.output = home_.log_file(id);
  Order order{.job = id, .cgroup = placement.cgroup, .launch = std::move(launch)};
  prepared_.emplace(id, Prepared{.slot = std::move(slot), .order = std::move(order)});
  return placement;
}

void ProcessRunner::launch(const JobId& id) {
  Prepared prepared = std::move(prepared_.extract(id).mapped());
  std::vector<sys::ForeignSocket> client;
  std::vector<int> descriptors;
  if (const std::optional<Launch>& launch = prepared.order.launch) {
    if (launch->payload.attachment != Attachment::kNone) client = hand_over_client_(id.number);
    for (const sys::ForeignSocket& fd : client) descriptors.push_back(fd.get());
    for (const VisibleCard& card : launch->allocation.grants) descriptors.push_back(cards_.lock_of(card.gpu));
    descriptors.push_back(confiner_.confinement().lease.get());
    std::erase(descriptors, -1);
  }
  supervisors_.launch(std::move(prepared.slot), prepared.order, descriptors);
}

StepList ProcessRunner::steps_of(const RunningTask& task) const {
  return read_steps(home_, task.id, task.grant.gpus());
}

void ProcessRunner::abandon(const JobId& id) {
  supervisors_.abandon(std::move(prepared_.extract(id).mapped().slot), id);
}

}  // namespace berth::queue
