#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "model/gpu.h"
#include "queue/home.h"

namespace berth::engines::slurm {

// Slurm cannot take one card out of service, so these drain and resume its node. A reason of berth's starts with
// "berth:", and a node that is down for any other is left as it is.

// As HealthCheckProgram.
Result<std::string> health_check(const queue::Home& home);

// With no reason, it resumes.
Result<> set_node_service(const Gpu& card, const std::optional<std::string>& reason);

}  // namespace berth::engines::slurm
