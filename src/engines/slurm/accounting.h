// What Slurm itself knows of jobs, which its hooks are not told: names, array ids and true final states.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "model/record.h"

namespace berth::engines::slurm {

// Records without hosts or cards. `selection` is squeue's: "--jobs=12,13" or "--me". An array's waiting tasks are one.
Result<std::vector<Record>> jobs_in_controller(const std::string& selection);
// Every attempt. Empty where there is no slurmdbd.
std::vector<Record> jobs_in_accounting(const Strings& ids);

// Those of the records that Slurm could add to. With `waits_for_accounting`, a job that has just ended is left for a
// later call if slurmdbd has not heard of it yet.
std::vector<Record> complete(const std::vector<Record>& records, bool waits_for_accounting);

// Replaces an earlier "gpus=" of berth's, and keeps the rest of the comment.
Result<> write_admin_comment(const Record& record);

}  // namespace berth::engines::slurm
