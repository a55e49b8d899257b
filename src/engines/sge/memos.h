#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "formats/sge/xml.h"
#include "model/job.h"

namespace berth::engines::sge {

// Grid Engine forgets a job the moment that it ends, and accounts for none that never started. So berth keeps a small
// file for each job that this user submitted through it: where its output went, and which tasks it had.

// In place of qstat's answer, for a job that is gone before qstat is asked: what qsub's options and the script's
// directives say. Defaults from sge_request files are not seen.
formats::sge::JobDetails details_asked_for(const Strings& options, std::string_view script, const std::string& folder);

void remember_job(JobNumber job, const formats::sge::JobDetails& details);
std::optional<formats::sge::JobDetails> recall_job(JobNumber job);

// Those that `berth wait` has not reported yet.
std::vector<JobNumber> unreported_jobs();
// A month later, the file goes.
void mark_reported(JobNumber job);

}  // namespace berth::engines::sge
