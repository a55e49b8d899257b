#include "engines/kept_submissions.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/codec.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::engines {
namespace {

constexpr std::string_view kSubmissionHeading = "berth-submission 1\n";

// A cluster also needs the members of a request that the local queue never gets.
struct KeptSubmission {
  Submission job;
  BERTH_FIELDS(job, job.request.tasks, job.request.exports, job.request.passed_on, job.work.title)
};

Time time_of_writing(const struct stat& status) { return Time(Seconds(status.st_mtime)); }

}  // namespace

KeptSubmissions KeptSubmissions::in_home(std::string_view home, std::string_view engine, std::string_view cluster) {
  return KeptSubmissions(fmt::format("{}/.local/state/berth-submissions/{}-{}", home, engine, cluster));
}

std::string KeptSubmissions::file_of(JobNumber job, std::string_view kind) const {
  return fmt::format("{}/{}.{}", folder_, job, kind);
}

Result<> KeptSubmissions::keep(JobNumber job, const Submission& submission) const {
  TRY(sys::make_folders(folder_, 0700));
  return sys::replace_file(file_of(job, "job"), std::string(kSubmissionHeading) + encode(KeptSubmission{submission}),
                           0600);
}

Result<Submission> KeptSubmissions::recall(JobNumber job) const {
  const std::string path = file_of(job, "job");
  // Root must not wait for a pipe that the owner has put there.
  const sys::Fd file = TRY(sys::open_file(path, O_RDONLY | O_NONBLOCK));
  const std::string bytes = TRY(sys::read_all(file.get(), path, 2 * kLargestSweep));
  std::optional<KeptSubmission> kept;
  if (bytes.starts_with(kSubmissionHeading))
    kept = decode<KeptSubmission>(std::string_view(bytes).substr(kSubmissionHeading.size()));
  if (!kept || !validate(kept->job.request, kept->job.work))
    return fail("{} is damaged, or was written by a newer berth", path);
  return std::move(kept->job);
}

Result<> KeptSubmissions::note_as_last(JobNumber job) const {
  return sys::replace_file(folder_ + "/last", fmt::format("{}\n", job), 0600);
}

std::optional<JobNumber> KeptSubmissions::last() const {
  return to_number<JobNumber>(sys::read_value(folder_ + "/last"));
}

bool KeptSubmissions::is_trim_due() const {
  const std::optional<struct stat> marker = sys::status_of(folder_ + "/trimmed");
  return !marker || sys::now() - time_of_writing(*marker) > std::chrono::hours(1);
}

void KeptSubmissions::trim(const config::Settings& settings, const std::set<JobNumber>& in_queue) const {
  struct Files {
    Time written;
    Bytes size = 0;
    Strings paths;
  };
  static_cast<void>(sys::replace_file(folder_ + "/trimmed", "", 0600));
  std::map<JobNumber, Files> by_job;
  for (const std::string& name : sys::list_folder(folder_)) {
    const std::string path = sys::resolve_path(folder_, name);
    const std::optional<JobNumber> job = to_number<JobNumber>(cut(name, '.').first);
    if (job && in_queue.contains(*job)) {
      ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    } else if (const std::optional<struct stat> status = job ? sys::status_of(path) : std::nullopt) {
      Files& files = by_job[job.value_or(0)];
      files.written = std::max(files.written, time_of_writing(*status));
      files.size += static_cast<Bytes>(status->st_size);
      files.paths.push_back(path);
    }
  }
  std::vector<Files> newest_first;
  newest_first.reserve(by_job.size());
  for (auto& [job, files] : by_job) newest_first.push_back(std::move(files));
  std::ranges::reverse(newest_first);
  std::ranges::stable_sort(newest_first, std::greater(), &Files::written);
  Bytes size = 0;
  for (const Files& files : newest_first) {
    size += files.size;
    if (size <= settings.room_per_user && sys::now() - files.written <= settings.keep_commands) continue;
    for (const std::string& path : files.paths) ::unlink(path.c_str());
  }
}

}  // namespace berth::engines
