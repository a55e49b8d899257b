// What Slurm itself knows of jobs, which its hooks are not told: names, array ids and true final states.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "model/record.h"

namespace berth::engines::slurm {

// How long slurmdbd may be behind the controller.
constexpr Seconds kAccountingLag{300};

// Records without hosts or cards. `selection` is squeue's: "--jobs=12,13" or "--me". An array's waiting tasks are one.
Result<std::vector<Record>> jobs_in_controller(const std::string& selection);
// Every attempt. Empty where there is no slurmdbd.
std::vector<Record> jobs_in_accounting(const Strings& ids);

// Those of the records that Slurm could add to. With `waits_for_accounting`, a job that has just ended is left for a
// later call if slurmdbd has not heard of it yet.
std::vector<Record> complete(const std::vector<Record>& records, bool waits_for_accounting);

// Adds the steps that ran on each Slurm record's node, with their outcomes. It does nothing without slurmdbd.
void add_accounted_steps(std::vector<Record>& records);

// Replaces an earlier "gpus=" of berth's, and keeps the rest of the comment.
Result<> write_admin_comment(const Record& record);

}  // namespace berth::engines::slurm
