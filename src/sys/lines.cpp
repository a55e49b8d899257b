#include "sys/lines.h"

#include <array>

#include "sys/environment.h"
#include "sys/files.h"
#include "sys/spawn.h"

namespace berth::sys {
namespace {

Result<> check_encoding(std::string_view start, const std::string& name) {
  if (start.starts_with("\x1f\x8b"))
    return bad_input("{} is compressed", name).help("pipe it through zcat, and give - as the file");
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
    return bad_input("{} is saved as UTF-16", name).help("save it as UTF-8");
  return {};
}

}  // namespace

Result<LineReader> LineReader::open(const std::string& path) {
  if (path == "-") return LineReader(Fd(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)), "standard input");
  Fd file = TRY(open_file(path, O_RDONLY));
  std::array<char, 2> start{};
  if (::pread(file.get(), start.data(), start.size(), 0) != 2 || std::string_view(start.data(), 2) != "\x1f\x8b")
    return LineReader(std::move(file), path);
  Pipe pipe = TRY(make_pipe());
  const std::string gzip = TRY(in_context(path + " is compressed", find_program("gzip", variable("PATH"), ".")));
  LineReader reader(std::move(pipe.read), path);
  reader.unpacker_ = TRY(spawn_with_streams(gzip, {"gzip", "-dcq"}, {}, {file.get(), pipe.write.get(), STDERR_FILENO}));
  return reader;
}

Result<std::optional<std::string_view>> LineReader::next() {
  std::size_t end = buffer_.find_first_of("\r\n", start_);
  // One more byte shows whether a CR is half of a CRLF.
  while (!at_end_ && (end == std::string::npos || (end + 1 == buffer_.size() && buffer_[end] == '\r'))) {
    buffer_.erase(0, std::exchange(start_, 0));
    if (buffer_.size() > kMiB) return bad_input("{} has a line of more than {}", name_, format_size(kMiB));
    at_end_ = TRY(read_some(file_.get(), buffer_, name_)) == 0;
    end = buffer_.find_first_of("\r\n");
  }
  if (start_ >= buffer_.size() && unpacker_ != 0 && reap(std::exchange(unpacker_, 0)) != 0)
    return bad_input("{} is damaged or cut short", name_);
  if (start_ >= buffer_.size()) return std::nullopt;
  std::string_view line = std::string_view(buffer_).substr(start_, end - start_);
  start_ += line.size();
  start_ += std::string_view(buffer_).substr(start_).starts_with("\r\n") ? 2U : 1U;
  if (std::exchange(at_first_line_, false)) TRY(check_encoding(line, name_));
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  return line;
}

}  // namespace berth::sys
