#include "model/wait_reason.h"

#include "base/text.h"

namespace berth {

std::string_view to_string(WaitReason reason) {
  switch (reason) {
    case WaitReason::kHeld: return "JobHeldUser";
    case WaitReason::kDependency: return "Dependency";
    case WaitReason::kBeginTime: return "BeginTime";
    case WaitReason::kArrayThrottle: return "JobArrayTaskLimit";
    case WaitReason::kReconnecting: return "Reconnecting";
    case WaitReason::kSystemFailure: return "SystemFailure";
    case WaitReason::kCardsGone: return "ReqNodeNotAvail";
    case WaitReason::kReserved: return "Reservation";
    case WaitReason::kGpuLimit: return "AssocGrpGRES";
    case WaitReason::kJobLimit: return "AssocMaxJobsLimit";
    case WaitReason::kResources: return "Resources";
    case WaitReason::kPriority: return "Priority";
  }
  return "";
}

std::string_view reason_in_words(std::string_view name) {
  if (name == "JobArrayTaskLimit") return "the array runs as many tasks as it may";
  if (name == "SystemFailure") return "no job can start";
  if (name.starts_with("ReqNodeNotAvail")) return "what it needs is out of service";
  if (name == "Reservation") return "what it needs is reserved";
  if (name == "Priority") return "other jobs go first";
  if (name == "DependencyNeverSatisfied") return "a job that it needs did not end as required";
  // Slurm has some hundred names for the limits of a user, an account or a QOS.
  if (!name.starts_with("Assoc") && !name.starts_with("QOS") && !name.starts_with("Max")) return "";
  if (!contains_any(name, "Grp Max")) return "";
  if (contains_any(name, "Minutes Wall")) return "it would pass a limit on time";
  if (contains_any(name, "PerJob PerNode")) return "it asks for more than one job may have";
  if (contains(name, "GRES")) return "its owner is at the limit on GPUs";
  if (contains(name, "Jobs")) return "its owner is at the limit on running jobs";
  if (contains(name, "Cpu")) return "its owner is at the limit on CPUs";
  if (contains(name, "Mem")) return "its owner is at the limit on memory";
  return "its owner is at a limit";
}

}  // namespace berth
