#include "sys/lines.h"

#include "sys/files.h"

namespace berth::sys {
namespace {

constexpr Bytes kLongestLine = kMiB;

}  // namespace

LineReader::LineReader(Fd file, const std::string& name)
    : file_(std::move(file)),
      name_(name),
      reader_(name, [fd = file_.get(), name](std::string& out) { return read_some(fd, out, name); }) {}

Result<LineReader> LineReader::open(const std::string& path) {
  if (path == "-") return LineReader(Fd(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)), "standard input");
  return LineReader(TRY(open_file(path, O_RDONLY)), path);
}

Result<std::optional<std::string_view>> LineReader::next() {
  std::size_t line_end = 0;
  for (std::size_t searched = line_start_;;) {
    // The LF of a CRLF can arrive after its line has been returned.
    if (line_start_ < buffer_.size() && std::exchange(follows_carriage_return_, false) && buffer_[line_start_] == '\n')
      searched = ++line_start_;
    line_end = buffer_.find_first_of("\r\n", searched);
    if (line_end != std::string::npos) break;

    buffer_.erase(0, std::exchange(line_start_, 0));
    if (buffer_.size() > kLongestLine)
      return bad_input("{} has a line of more than {}", name_, format_size(kLongestLine));
    searched = buffer_.size();
    if (TRY(reader_.read_some(buffer_)) > 0) continue;
    if (buffer_.empty()) return std::nullopt;
    buffer_ += '\n';  // The last line has no ending of its own.
  }

  std::string_view line = std::string_view(buffer_).substr(line_start_, line_end - line_start_);
  follows_carriage_return_ = buffer_[line_end] == '\r';
  line_start_ = line_end + 1;
  // Files that were joined with cat have a byte order mark wherever one of them starts.
  if (line.starts_with(kUtf8ByteOrderMark)) line.remove_prefix(kUtf8ByteOrderMark.size());
  return line;
}

}  // namespace berth::sys
