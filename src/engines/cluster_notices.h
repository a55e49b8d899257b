// Notices on a cluster, where berth has no daemon.
//
// `start` and `limit` come from a process that the job's script leaves in the background. `end` and `fail` come from a
// small job that waits for the other, so they hold no card, and come however the job ends. Both run `berth _notice`, so
// berth must be at the same path on the nodes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/codec.h"
#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "engines/engine.h"
#include "model/job.h"
#include "model/notices.h"
#include "model/request.h"

namespace berth::engines {

constexpr const char* kNoticeVerb = "_notice";

// It goes to the node in a variable, since everybody can see a command line.
struct NoticePlan {
  std::string engine;
  Notices notices;
  std::string name;
  bool is_array = false;
  std::optional<Seconds> time_limit;
  std::string kept_folder;  // See kept_submissions.h.
  BERTH_FIELDS(engine, notices, name, is_array, time_limit, kept_folder)
};

// Tells the user of the events that are wanted and that this engine cannot give.
void tell_of_missing_events(const NoticePlan& plan, std::string_view engine_title);

// The sh command for the job's own script, or an empty text if none is needed.
std::string in_job_notice_command(const NoticePlan& plan);
// The line that starts that command, given the variable that has the job's number.
std::string in_job_notice_line(const std::string& command, std::string_view number_variable);

// The job that gives the notice of the end of `job`, if one is wanted. It is yet to be told where it may run.
std::optional<Submission> follower_of(JobNumber number, const Submission& job, const NoticePlan& plan);

// `berth _notice JOB PID` in the job, whose script has that pid, and `berth _notice JOB` after it.
Result<> give_cluster_notices(const Strings& arguments);

}  // namespace berth::engines
