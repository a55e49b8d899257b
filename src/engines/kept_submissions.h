// A cluster's engine forgets a job's command, so berth keeps a file for each job that it submits, in a folder that only
// the owner can read. The file is the line "berth-submission 1", and then a Submission in the encoding of base/codec.h.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"
#include "config/settings.h"
#include "model/job.h"
#include "model/request.h"

namespace berth::engines {

class KeptSubmissions {
 public:
  explicit KeptSubmissions(std::string folder) : folder_(std::move(folder)) {}
  // Those of the user whose home folder that is.
  static KeptSubmissions in_home(std::string_view home, std::string_view engine, std::string_view cluster);

  [[nodiscard]] const std::string& folder() const { return folder_; }
  // Other files about a job, such as "12.notices", go when its submission does.
  [[nodiscard]] std::string file_of(JobNumber job, std::string_view kind) const;

  [[nodiscard]] Result<> keep(JobNumber job, const Submission& submission) const;
  // Fails with ENOENT if the job is not kept.
  [[nodiscard]] Result<Submission> recall(JobNumber job) const;

  [[nodiscard]] Result<> note_as_last(JobNumber job) const;
  [[nodiscard]] std::optional<JobNumber> last() const;

  // Whether trim() has not been done for an hour. The folder may be large, and on a slow file system.
  [[nodiscard]] bool is_trim_due() const;
  // Drops the jobs that were last in the queue longer ago than keep_commands, and the oldest beyond room_per_user.
  void trim(const config::Settings& settings, const std::set<JobNumber>& in_queue) const;

 private:
  std::string folder_;
};

}  // namespace berth::engines
