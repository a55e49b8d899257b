#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "formats/slurm/shape.h"
#include "model/request.h"
#include "queue/client/client.h"
#include "queue/protocol.h"
#include "requests/commands.h"
#include "requests/option_table.h"

namespace berth::compat {

// From the options of sbatch, srun or salloc to a job. The grammar is that of `berth submit`.

struct Asked {
  Request request;
  formats::slurm::Shape shape;
  Arguments arguments;  // All of the options, in the order in which they count.
};
// An option that the table does not give to `command` is refused by name.
Result<Asked> read_options(Arguments arguments, requests::Command command);

// The options that variables such as SBATCH_GRES stand for. `prefix` is SBATCH or SALLOC.
std::vector<GivenOption> options_in_environment(std::string_view prefix);

// Takes out the SLURM_ variables of the job that this process is in, if it is in one.
void drop_enclosing_job(Strings& environment);

// Adds the job's SLURM_ variables, apart from those that its start decides, and drops those of an enclosing job.
void describe_job(const Asked& asked, Strings& environment);

// With this process's surroundings. `command` is for `scontrol show job`.
Result<queue::Submit> submission_of(const queue::Client& client, Asked asked, Work work, const std::string& command,
                                    bool is_batch);

}  // namespace berth::compat
