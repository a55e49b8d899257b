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
  // The folders that are missing are made when the job starts.
  std::string existing = sys::parent_of(path);
  while (!sys::exists(existing)) existing = sys::parent_of(existing);
  int code = 0;
  if (status && S_ISDIR(status->st_mode)) {
    code = EISDIR;
  } else if (status ? ::access(path.c_str(), W_OK) != 0 : ::access((existing + "/.").c_str(), W_OK) != 0) {
    code = errno;
  }
  if (code == 0) return {};
  return os_error(code, "write the output file", path);
}

}  // namespace

Streams resolve_streams(Streams patterns, const formats::PatternValues& values, const std::string& folder) {
  for (std::string* name : {&patterns.output, &patterns.error, &patterns.input}) {
    if (!name->empty()) *name = sys::resolve_path(folder, formats::expand_file_pattern(*name, values));
  }
  return patterns;
}

Result<sys::Fd> open_output(const std::string& path, bool appends) {
  // Always appending lets several tasks share one file without writing over each other.
  const int flags = O_WRONLY | O_CREAT | O_APPEND | (appends ? 0 : O_TRUNC);
  Result<sys::Fd> file = sys::open_file(path, flags, 0666);
  if (file || file.error().code != ENOENT) return file;
  TRY(sys::make_users_folders(sys::parent_of(path)));
  return sys::open_file(path, flags, 0666);
}

Result<> redirect(const Streams& files) {
  if (!files.output.empty()) {
    ::dup2(TRY(open_output(files.output, files.append)).get(), STDOUT_FILENO);
    ::dup2(STDOUT_FILENO, STDERR_FILENO);
  }
  if (!files.error.empty() && files.error != files.output)
    ::dup2(TRY(open_output(files.error, files.append)).get(), STDERR_FILENO);
  if (!files.input.empty()) ::dup2(TRY(sys::open_file(files.input, O_RDONLY)).get(), STDIN_FILENO);
  return {};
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
