#include "engines/output_folders.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "formats/file_pattern.h"
#include "requests/amendment.h"
#include "requests/qsub_values.h"
#include "sys/files.h"
#include "sys/users.h"

namespace berth::engines {
namespace {

// Whether the pattern has one of those letters after a "%", with or without a width.
bool has_field(std::string_view pattern, std::string_view letters) {
  for (std::size_t at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%', at + 1)) {
    at = pattern.find_first_not_of("0123456789", at + 1);
    if (at == std::string_view::npos) return false;
    if (contains(letters, pattern.substr(at, 1))) return true;
  }
  return false;
}

Strings folder_patterns(const Request& request) {
  Strings patterns;
  for (const std::string& file : {request.streams.output, request.streams.error}) {
    // The node is not known until the job starts.
    if (contains(file, "/") && !has_field(sys::parent_of(file), "N")) patterns.push_back(sys::parent_of(file));
  }
  return patterns;
}

// The folder as the engine will name it. Grid Engine pads no numbers, and calls a task "12.3".
std::string folder_for(std::string_view pattern, const formats::PatternValues& values, requests::Dialect dialect) {
  if (dialect != requests::Dialect::kQsub) return formats::expand_file_pattern(pattern, values);
  std::string plain;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    plain += pattern[at];
    if (pattern[at] != '%') continue;
    at += 1 + leading_digits(pattern.substr(at + 1)).size();
    const std::string_view letter = pattern.substr(at, 1);
    plain += values.job.task && is_among(letter, "j J") ? "A.%a" : letter;
  }
  return formats::expand_file_pattern(plain, values);
}

}  // namespace

bool has_folders_named_by_id(const Request& request) {
  return std::ranges::any_of(folder_patterns(request), [](const std::string& each) { return has_field(each, "jJAa"); });
}

Result<> make_output_folders(const Submission& job, requests::Dialect dialect, std::optional<JobNumber> number) {
  const Request& request = job.request;
  const std::optional<Array> array = requests::array_of(request);
  const std::string user = sys::user_name(::geteuid());
  std::string name = requests::passed_on_value(request, "job-name").value_or(request.name);
  if (name.empty() && job.work.script.empty()) name = job.work.title;
  if (!name.empty() && dialect == requests::Dialect::kQsub) name = requests::qsub_job_name(name);

  std::set<std::string> folders;
  for (const std::string& pattern : folder_patterns(request)) {
    // Only Slurm knows the number that it will give each task, and a script may give the job its name.
    const bool is_unknown = (array && dialect == requests::Dialect::kSbatch && has_field(pattern, "jJ")) ||
                            (name.empty() && has_field(pattern, "x"));
    if (is_unknown || has_field(pattern, "jJAa") != number.has_value()) continue;
    for (const std::uint32_t index : array&& number ? expand(array->ranges) : Indices{0}) {
      const JobId id{.number = number.value_or(0), .task = array ? std::optional(index) : std::nullopt};
      folders.insert(folder_for(pattern, {.job = id, .name = name, .user = user}, dialect));
    }
  }
  const std::string base = sys::resolve_path(job.work.submit_folder, request.folder);
  // A folder to run in that this host lacks may be one that only the nodes have.
  if (!sys::is_folder(base)) return {};
  for (const std::string& folder : folders) TRY(sys::make_users_folders(sys::resolve_path(base, folder)));
  return {};
}

}  // namespace berth::engines
