#include "model/wait_reason.h"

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
    case WaitReason::kGpuLimit: return "AssocGrpGRES";
    case WaitReason::kJobLimit: return "AssocMaxJobsLimit";
    case WaitReason::kResources: return "Resources";
    case WaitReason::kPriority: return "Priority";
  }
  return "";
}

}  // namespace berth
