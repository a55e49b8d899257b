#pragma once

#include <string>

#include "base/result.h"
#include "base/text.h"
#include "model/request.h"

namespace berth::engines::sge {

// The script that qsub is given. A queue may ignore a script's #! line, qsub cuts arguments at line breaks, and
// -hold_jid waits for any end, so the user's script or command runs inside one that mends these.
Result<std::string> script_for_qsub(const Request& request, const Work& work, const std::string& notice_command);

// `berth hook sge-after afterok:12 ...`, which that script starts with.
Result<> check_dependencies(const Strings& conditions);

// The words to give `qrsh -noshell`, so that the command arrives byte for byte.
Strings command_for_qrsh(const Work& work);

}  // namespace berth::engines::sge
