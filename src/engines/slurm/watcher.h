// The process `berth-watch`, which checks a job's record against the job's cgroup.
//
// Neither of root's hooks can do that: Slurm makes the cgroup after the Prolog and removes it before the Epilog. The
// TaskProlog runs in between, but as the job's owner. So the Prolog leaves a watcher behind, which ends as soon as it
// has seen a process of the job, or else with the job.
//
// The TaskProlog connects to the watcher's socket and waits until it hangs up, so that even an instant job is seen. No
// data passes either way: a connection only means "look now". For jobs that run no TaskProlog, the watcher also polls.
#pragma once

#include "base/result.h"
#include "engines/slurm/node.h"
#include "history/spool.h"
#include "model/record.h"

namespace berth::engines::slurm {

// The record must be in the spool already.
Result<> start_watcher(const history::Spool& spool, const Record& record, const NodeFacts& facts);
// Returns once the record's watcher has looked and has written what it found, or at once if there is none.
void wait_for_watcher(const Record& record);

}  // namespace berth::engines::slurm
