#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "model/policy.h"

namespace berth::config {

constexpr std::string_view kUserSettings = "priority share max_gpus max_jobs max_time default_time preemptible";

// One key of [limits] or of a [users.NAME] in berth.toml.
Result<> apply_user_setting(std::string_view key, const std::string& value, UserPolicy& policy);

}  // namespace berth::config
