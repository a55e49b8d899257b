// The process `berth-watch`, which checks a job's record against the job's cgroup, and adds each step's cards.
//
// Neither of root's hooks can do that: Slurm makes the cgroups after the Prolog and removes them before the Epilog. The
// TaskProlog runs in between, but as the job's owner. So the Prolog leaves a watcher behind, which ends with the job.
//
// The TaskProlog connects to the watcher's socket and waits until it hangs up, so that even an instant step is seen. It
// sends nothing: a connection only means "look now", and the kernel says which process made it. Until the job has been
// checked the watcher also polls, for jobs that run no TaskProlog.
#pragma once

#include <string>

#include "base/result.h"
#include "engines/slurm/node.h"
#include "history/spool.h"
#include "model/record.h"

namespace berth::engines::slurm {

// The record must be in the spool already.
Result<> start_watcher(const history::Spool& spool, const Record& record, const NodeFacts& facts);
// Returns once the record's watcher has looked, or at once if there is none. A caller in a step gets the UUIDs of that
// step's cards, each with a line break after it. For any other, the watcher has written all that it knows.
std::string wait_for_watcher(const Record& record);

}  // namespace berth::engines::slurm
