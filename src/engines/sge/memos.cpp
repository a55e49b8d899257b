#include "engines/sge/memos.h"

#include <unistd.h>

#include <cstdio>

#include "engines/sge/cell_place.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::engines::sge {
namespace {

std::string memo_folder() { return fmt::format("{}/.local/state/berth-sge/{}", sys::variable("HOME"), cluster_name()); }
std::string memo_file(JobNumber job, std::string_view kind) {
  return fmt::format("{}/{}.{}", memo_folder(), job, kind);
}

}  // namespace

void remember_job(JobNumber job, const formats::sge::JobDetails& details) {
  if (sys::make_folders(memo_folder(), 0700))
    static_cast<void>(sys::replace_file(memo_file(job, "new"), encode(details), 0600));
}

std::optional<formats::sge::JobDetails> recall_job(JobNumber job) {
  return decode<formats::sge::JobDetails>(
      sys::read_file(memo_file(job, sys::exists(memo_file(job, "new")) ? "new" : "seen")).value_or(""));
}

std::vector<JobNumber> unreported_jobs() {
  std::vector<JobNumber> jobs;
  for (const std::string& name : sys::list_folder(memo_folder())) {
    const std::string path = sys::resolve_path(memo_folder(), name);
    const auto status = sys::status_of(path);
    const auto number = to_number<JobNumber>(cut(name, '.').first);
    if (number && name.ends_with(".new")) jobs.push_back(*number);
    if (status && name.ends_with(".seen") && sys::now() - Time(Seconds(status->st_ctime)) > std::chrono::days(30))
      ::unlink(path.c_str());
  }
  return jobs;
}

void mark_reported(JobNumber job) {
  static_cast<void>(std::rename(memo_file(job, "new").c_str(), memo_file(job, "seen").c_str()));
}

}  // namespace berth::engines::sge
