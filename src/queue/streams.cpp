#include "queue/streams.h"

#include <cerrno>

#include "sys/files.h"

namespace berth::queue {
namespace {

bool has_pattern(std::string_view path) { return path.find('%') != std::string_view::npos; }

Result<> check_output(const std::string& pattern, const std::string& folder) {
  if (pattern.empty() || has_pattern(sys::parent_of(pattern))) return {};
  const std::string path = sys::resolve_path(folder, pattern);
  const auto status = sys::status_of(path);
  const std::string parent = sys::parent_of(path);
  int code = 0;
  if (status && S_ISDIR(status->st_mode)) {
    code = EISDIR;
  } else if (status ? ::access(path.c_str(), W_OK) != 0 : ::access((parent + "/.").c_str(), W_OK) != 0) {
    code = errno;
  }
  if (code == 0) return {};
  return os_error(code, "write the output file", path)
      .help(code == ENOENT ? fmt::format("create the folder {} first", parent) : "");
}

}  // namespace

Streams resolve_streams(Streams patterns, const formats::PatternValues& values, const std::string& folder) {
  for (std::string* name : {&patterns.output, &patterns.error, &patterns.input}) {
    if (!name->empty()) *name = sys::resolve_path(folder, formats::expand_file_pattern(*name, values));
  }
  return patterns;
}

Result<> redirect(const Streams& files) {
  // Always appending lets several tasks share one file without writing over each other.
  const int writing = O_WRONLY | O_CREAT | O_APPEND | (files.append ? 0 : O_TRUNC);
  const auto open_as = [](int target, const std::string& path, int flags) -> Result<> {
    if (path.empty()) return {};
    const sys::Fd file = TRY(sys::open_file(path, flags, 0666));
    ::dup2(file.get(), target);
    return {};
  };
  TRY(open_as(STDOUT_FILENO, files.output, writing));
  if (!files.output.empty()) ::dup2(STDOUT_FILENO, STDERR_FILENO);
  if (files.error != files.output) TRY(open_as(STDERR_FILENO, files.error, writing));
  return open_as(STDIN_FILENO, files.input, O_RDONLY);
}

Result<> check_streams(const Streams& files, const std::string& folder) {
  TRY(check_output(files.output, folder));
  TRY(check_output(files.error, folder));
  if (files.input.empty() || has_pattern(files.input)) return {};
  const std::string input = sys::resolve_path(folder, files.input);
  if (::access(input.c_str(), R_OK) != 0) return os_error(errno, "read the input file", input);
  return {};
}

}  // namespace berth::queue
