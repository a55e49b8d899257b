// Whether the queue takes a request, at its submission or as an update.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "model/policy.h"
#include "model/request.h"
#include "queue/daemon/job.h"
#include "queue/daemon/server.h"
#include "queue/daemon/state.h"
#include "queue/order.h"
#include "sched/fit.h"

namespace berth::queue {

// Returns what the request comes to for this user on this machine, or says why it can never run.
Result<JobRequest> admit(State& state, const Caller& caller, const Request& asked, bool is_attached);

// These are the parts of that, for an update, which is judged only by what it changes.
JobRequest job_request_of(const State& state, const Request& asked);
Result<> check_fit(State& state, const Request& request);
// No limit at all is beyond any max_time.
Result<> check_time_limit(const State& state, const std::string& user, std::optional<Seconds> time_limit);
Result<> check_gpu_limit(State& state, uid_t user, const JobRequest& request, bool is_attached);
Result<> check_warning(const Request& asked, const JobRequest& request, Preemptible preemptible);

// The request's dependencies, each on a job that exists and by its usual id.
Result<std::vector<Dependency>> dependencies_of(State& state, const Request& request);

// Puts into the payload the parts of the request that only a start needs.
void pack_request(const Request& request, Payload& payload);
// Checks the payload, and that its owner has room for it. Sets the job's footprint, in place of the one that it had.
Result<std::string> encode_within_room(const State& state, Job& job, const Payload& payload);

// Turns a share that is a part of a card into a size.
Resources with_share_as_size(Resources resources, const sched::Node& node);
// What the submitter should know of how the request was taken.
Strings remarks_on_admission(const State& state, const JobRequest& admitted, const Resources& asked);

}  // namespace berth::queue
