#include "model/request.h"

namespace berth {
namespace {

Bytes size_of(const Strings& strings) {
  Bytes size = 0;
  for (const std::string& text : strings) size += text.size() + 1;
  return size;
}

Result<> within(std::string_view what, Bytes size, Bytes limit) {
  if (size <= limit) return {};
  return fail("{} is {} bytes long, and the limit is {}", what, size,
              limit % kKiB == 0 ? format_size(limit) : count_of(limit, "byte"));
}

}  // namespace

std::string to_string(const Dependency& dependency) {
  return fmt::format("{}:{}", words("afterok afternotok afterany after").at(static_cast<std::size_t>(dependency.kind)),
                     to_string(dependency.job));
}

Result<> validate(const Request& request, const Work& work) {
  if (work.argv.empty() || work.script_position > work.argv.size()) return bad_input("there is no command to run");
  TRY(within("the script", work.script.size(), kLargestScript));
  TRY(within("the environment", size_of(work.environment), kLargestEnvironment));
  TRY(within("the command line", size_of(work.argv), kLargestCommand));
  TRY(within("the job's name", request.name.size(), kLongestName));
  TRY(within("the GPU type", request.resources.gpu_type.size(), kLongestName));
  TRY(within("what describes the job", request.labels.size(), 32 * kKiB));
  TRY(within("the command for notices", request.notices.command.size(), kLongestValue));
  TRY(within("the mail address", request.notices.mail_address.size(), kLongestPath));
  TRY(validate(work.sweep));
  const Streams& streams = request.streams;
  for (const std::string* path : {&streams.output, &streams.error, &streams.input, &request.folder, &work.submit_folder,
                                  &work.script_path, &work.tmux_folder}) {
    TRY(within("a path", path->size(), kLongestPath));
  }
  if (work.limits.size() > 64) return bad_input("the job has more resource limits than there are");
  if (request.after.size() > kMostDependencies) {
    return fail("the job has {} dependencies, and the limit is {}", request.after.size(), kMostDependencies);
  }
  if (request.array) return validate(*request.array);
  return {};
}

}  // namespace berth
