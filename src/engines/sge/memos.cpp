#include "engines/sge/memos.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iterator>

#include "engines/sge/cell_place.h"
#include "formats/flags.h"
#include "formats/sge/commands.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/users.h"

namespace berth::engines::sge {
namespace {

std::string memo_folder() { return fmt::format("{}/.local/state/berth-sge/{}", sys::variable("HOME"), cluster_name()); }
std::string memo_file(JobNumber job, std::string_view kind) {
  return fmt::format("{}/{}.{}", memo_folder(), job, kind);
}

}  // namespace

formats::sge::JobDetails details_asked_for(const Strings& options, std::string_view script, const std::string& folder) {
  // qsub takes directives from anywhere in a script. The last wins, and the command line over all of them.
  std::vector<formats::Excerpt> given;
  for (const std::string_view line : split(script, '\n')) {
    if (line.starts_with("#$"))
      std::ranges::move(formats::split_directive({line.substr(2), {}}).words, std::back_inserter(given));
  }
  for (const std::string& option : options) given.emplace_back(option, formats::Span());
  const formats::Flags flags = read_flags(given, formats::sge::qsub_options(), formats::FlagStyle::kWords);
  const auto value = [&](std::string_view name) {
    const formats::Flag* const flag = find_flag(flags, name);
    return flag == nullptr ? std::string() : flag->value.text();
  };
  const auto without_host = [](const std::string& path) { return path.substr(path.find(':') + 1); };
  return {.user = sys::user_name(::geteuid()),
          .name = value("N"),
          .submitted = sys::now() - Seconds(60),
          .folder = find_flag(flags, "cwd wd") == nullptr ? "" : sys::resolve_path(folder, value("wd")),
          .output = without_host(value("o")),
          .tasks = parse_array(value("t")).value_or(Array()).ranges,
          .error_output = without_host(value("e")),
          .merges_errors = value("j").starts_with('y')};
}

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
