#pragma once

#include "base/result.h"
#include "model/policy.h"

namespace berth::formats {

// One key of [limits] or of a [users.NAME] in berth.toml.
Result<> apply_user_setting(std::string_view key, const std::string& value, UserPolicy& policy);

}  // namespace berth::formats
