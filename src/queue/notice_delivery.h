// Giving a notice, on any engine. The process must already be the owner of the job.
#pragma once

#include <string>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "model/notices.h"

namespace berth::queue {

// Whoever starts a notice ends it after this long.
constexpr Seconds kLongestNotice{300};

// The host's sendmail, which is seldom on a user's PATH.
Result<std::string> find_sendmail(const Strings& environment);

// Sends the mail and runs the command, as far as they are wanted for this notice, with the job's environment and in its
// folder. What they print, and whether they failed, goes to standard error.
void deliver_notice(const Notice& notice, const Notices& wanted, Strings environment, const std::string& folder);

}  // namespace berth::queue
