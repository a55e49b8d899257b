#pragma once

#include <string_view>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "base/time.h"

namespace berth::compat {

// Slurm's commands, served by the local queue. Each parses, calls the queue, and formats.

constexpr std::string_view kCommands = "sbatch srun salloc squeue scancel sinfo sacct sacctmgr scontrol";
// The release whose output they follow.
constexpr std::string_view kRelease = "22.05.8";
// Any other name is accepted, and shown as it was given.
constexpr std::string_view kPartition = "main";
constexpr std::string_view kCluster = "berth";
// For so long after its end, squeue and scontrol still show a job.
constexpr Seconds kMinJobAge{300};

// Returns the code to exit with, and reports any error as that command would.
int run_command(std::string_view name, Strings arguments);

Result<int> sbatch(Strings words);
Result<int> srun(Strings words);
Result<int> salloc(Strings words);
Result<int> squeue(Strings words);
Result<int> scancel(Strings words);
Result<int> sinfo(Strings words);
Result<int> sacct(Strings words);
Result<int> sacctmgr(Strings words);
Result<int> scontrol(Strings words);

// "srun: text", on standard error.
void remark(std::string_view command, std::string_view text);
Result<int> show(std::string_view text);
// Split at the commas that are not in brackets: "7,12_[1,3]" has two.
Strings items_in_list(std::string_view list);
// Those of every use of an option whose value is such a list, without the empty ones.
Strings listed(const Arguments& arguments, std::string_view names);
Failure unsupported(std::string_view option);
Failure unknown_job();

}  // namespace berth::compat
