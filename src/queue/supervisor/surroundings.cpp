#include "queue/supervisor/surroundings.h"

#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "isolate/user_manager.h"
#include "model/wiring.h"
#include "queue/allocation.h"
#include "queue/supervisor/share_variables.h"
#include "sys/environment.h"
#include "sys/signals.h"
#include "sys/users.h"

namespace berth::queue {
namespace {

// Those that only the start decides.
std::vector<std::pair<std::string, std::string>> slurm_variables(const Launch& launch) {
  const Allocation& allocation = launch.allocation;
  const std::string number = std::to_string(allocation.own_number > 0 ? allocation.own_number : allocation.job.number);
  const std::string cpus = std::to_string(std::max(1U, allocation.resources.cpus));
  Strings indices;
  for (const VisibleCard& grant : allocation.grants) indices.push_back(std::to_string(grant.gpu.index.value_or(0)));
  return {{"SLURM_JOB_ID", number},
          {"SLURM_JOBID", number},
          {"SLURM_CPUS_ON_NODE", cpus},
          {"SLURM_JOB_CPUS_PER_NODE", cpus},
          {"SLURM_CPUS_PER_TASK", launch.payload.cpus_per_task > 0 ? std::to_string(launch.payload.cpus_per_task) : ""},
          {"SLURM_GPUS_ON_NODE", indices.empty() ? "" : std::to_string(indices.size())},
          {"SLURM_JOB_GPUS", join(indices, ",")}};
}

// A job that cannot be kept to them still runs.
void keep_to_cpus(const std::string& list) {
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  for (const std::size_t cpu : cpus_in(list)) {
    if (cpu < CPU_SETSIZE) CPU_SET(cpu, &wanted);
  }
  ::sched_setaffinity(0, sizeof wanted, &wanted);
}

}  // namespace

Strings job_environment(const Home& home, const Launch& launch) {
  const Payload& payload = launch.payload;
  const JobId& id = launch.allocation.job;
  const std::uint32_t cpus = launch.allocation.resources.cpus;
  Strings environment = payload.work.environment;
  // An empty value unsets, so that a job submitted from inside another inherits nothing that describes that one.
  const auto set = [&](std::string_view name, std::string_view value) {
    if (value.empty()) {
      sys::unset_variable(environment, name);
    } else {
      sys::set_variable(environment, name, value);
    }
  };
  const auto set_for_slurm_too = [&](std::string_view suffix, std::string_view value) {
    set(fmt::format("BERTH_{}", suffix), value);
    if (payload.work.slurm_variables) set(fmt::format("SLURM_{}", suffix), value);
  };
  set("BERTH_JOB_ID", to_string(id));
  set_for_slurm_too("RESTART_COUNT", launch.attempt > 0 ? std::to_string(launch.attempt) : "");
  set_for_slurm_too("JOB_NAME", launch.name);
  set_for_slurm_too("SUBMIT_DIR", payload.work.submit_folder);
  set_for_slurm_too("ARRAY_JOB_ID", id.task ? std::to_string(id.number) : "");
  set_for_slurm_too("ARRAY_TASK_ID", id.task ? std::to_string(*id.task) : "");
  set_for_slurm_too("ARRAY_TASK_COUNT", id.task ? std::to_string(launch.array_size) : "");
  if (payload.work.slurm_variables) {
    for (const auto& [name, value] : slurm_variables(launch)) set(name, value);
  }
  set("BERTH_CPUS", cpus > 0 ? std::to_string(cpus) : "");
  set(kAllocationVariable, home.allocation_file(id));
  set(kStepDepthVariable, "");
  if (payload.folder != payload.work.submit_folder) set("PWD", payload.folder);
  if (launch.hides_user_manager) set(isolate::kSessionBusVariable, isolate::kNoSessionBus);
  show_cards(launch.allocation.grants, environment, launch.allocation.company);
  tell_frameworks_of_share(launch.allocation, environment);
  return environment;
}

Result<> become_owner(const Launch& launch) {
  const Payload& payload = launch.payload;
  if (launch.hides_user_manager)
    TRY(in_context("the job cannot be confined", isolate::hide_user_manager(payload.owner.uid)));
  if (!launch.cpus.empty()) keep_to_cpus(launch.cpus);
  TRY(sys::become(payload.owner));
  sys::unblock_signals();  // A supervisor ignores none.
  ::umask(payload.work.umask);
  return {};
}

}  // namespace berth::queue
