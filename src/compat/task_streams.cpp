#include "compat/task_streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "queue/streams.h"
#include "sys/files.h"
#include "sys/waiting.h"

namespace berth::compat {
namespace {

// The file, if processes that share this descriptor can write over each other. copy_file_range, which cat uses, takes
// no lock on their common offset.
std::optional<std::pair<dev_t, ino_t>> overwritable_file(int descriptor) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || (::fcntl(descriptor, F_GETFL) & O_APPEND) != 0)
    return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

bool is_drained(const sys::Fd& pipe) {
  int unread = 0;
  return ::ioctl(pipe.get(), FIONREAD, &unread) != 0 || unread == 0;
}

// The last line is given an end, so that the next label starts a line.
std::string labelled(std::string_view lines, std::string_view label) {
  std::string text;
  for (; !lines.empty(); lines = cut(lines, '\n').second) text += fmt::format("{}{}\n", label, cut(lines, '\n').first);
  return text;
}

}  // namespace

Streams plain_streams(Streams streams) {
  for (std::string* name : {&streams.output, &streams.error, &streams.input}) {
    if (*name == "none") *name = "/dev/null";
    if (*name == "all") name->clear();
  }
  return streams;
}

// Of a terminal, only the first task reads.
TaskStreams::TaskStreams(std::uint32_t tasks, bool labels_lines)
    : tasks_(tasks), labels_lines_(labels_lines), copies_input_(tasks > 1 && ::isatty(STDIN_FILENO) == 0) {}

Result<int> TaskStreams::output_file(const std::string& path, int usual, bool append) {
  if (path.empty()) return usual;
  if (!files_.contains(path)) files_[path] = TRY(queue::open_output(path, append));
  return files_[path].get();
}

Result<> TaskStreams::add_outlet(std::uint32_t rank, int& descriptor, Ends& ends) {
  sys::Pipe pipe = TRY(sys::make_pipe());
  ::fcntl(pipe.read.get(), F_SETFL, O_NONBLOCK);
  outlets_.push_back({.from = std::move(pipe.read),
                      .to = std::exchange(descriptor, pipe.write.get()),
                      .label = labels_lines_ ? fmt::format("{:{}}: ", rank, std::to_string(tasks_ - 1).size()) : ""});
  ends.owned.push_back(std::move(pipe.write));
  return {};
}

Result<TaskStreams::Ends> TaskStreams::connect(std::uint32_t rank, const Streams& files) {
  Ends ends;
  auto& [input, output, error] = ends.descriptors;
  output = TRY(output_file(files.output, STDOUT_FILENO, files.append));
  error = TRY(output_file(files.error, files.output.empty() ? STDERR_FILENO : output, files.append));
  const auto shared_output = tasks_ > 1 ? overwritable_file(output) : std::nullopt;
  const auto shared_error = tasks_ > 1 ? overwritable_file(error) : std::nullopt;
  if (labels_lines_ || shared_output) TRY(add_outlet(rank, output, ends));
  if (shared_error && shared_error == shared_output) {
    error = output;  // One pipe keeps the two in order.
  } else if (labels_lines_ || shared_error) {
    TRY(add_outlet(rank, error, ends));
  }
  if (files.input.empty() && copies_input_) {
    sys::Pipe pipe = TRY(sys::make_pipe());
    ::fcntl(pipe.write.get(), F_SETFL, O_NONBLOCK);
    inlets_.push_back({.to = std::move(pipe.write)});
    input = ends.owned.emplace_back(std::move(pipe.read)).get();
  } else if (!files.input.empty() || rank > 0) {
    sys::Fd file = TRY(sys::open_file(files.input.empty() ? "/dev/null" : files.input, O_RDONLY));
    input = ends.owned.emplace_back(std::move(file)).get();
  }
  return ends;
}

bool TaskStreams::Outlet::move() {
  const Result<std::size_t> got = sys::read_some(from.get(), unfinished, "");
  const bool has_ended = got ? *got == 0 : got.error().code != EAGAIN;
  // A progress bar may never end its line.
  const bool is_written = write_lines(has_ended || unfinished.size() > kMiB || (label.empty() && is_drained(from)));
  if (!is_written || has_ended) from.close();
  return from && got;
}

bool TaskStreams::Outlet::write_lines(bool with_unfinished) {
  const std::size_t whole = with_unfinished ? unfinished.size() : unfinished.rfind('\n') + 1;
  const std::string_view lines = std::string_view(unfinished).substr(0, whole);
  const std::string text = label.empty() ? std::string(lines) : labelled(lines, label);
  unfinished.erase(0, whole);
  return sys::write_all(to, text, "").has_value();
}

void TaskStreams::move_input(bool has_more) {
  std::string more;
  if (has_more) input_is_open_ = sys::read_some(STDIN_FILENO, more, "").value_or(0) > 0;
  std::erase_if(inlets_, [&](Inlet& inlet) {
    inlet.unsent += more;
    const ssize_t sent = inlet.unsent.empty() ? 0 : ::write(inlet.to.get(), inlet.unsent.data(), inlet.unsent.size());
    if (sent > 0) inlet.unsent.erase(0, static_cast<std::size_t>(sent));
    return (sent < 0 && errno != EAGAIN) || (!input_is_open_ && inlet.unsent.empty());
  });
}

void TaskStreams::move_until_readable(int other) {
  for (std::vector<pollfd> sources; sources.empty() || sources[0].revents == 0;) {
    // A task that does not read holds the others' input up only when it is far behind.
    const auto is_behind = [](const Inlet& inlet) { return inlet.unsent.size() > 16 * kMiB; };
    const bool wants_input = input_is_open_ && std::ranges::any_of(inlets_, &std::string::empty, &Inlet::unsent) &&
                             std::ranges::none_of(inlets_, is_behind);
    sources = {{.fd = other, .events = POLLIN}, {.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN}};
    for (const Outlet& outlet : outlets_) sources.push_back({.fd = outlet.from.get(), .events = POLLIN});
    for (const Inlet& inlet : inlets_)
      sources.push_back({.fd = inlet.unsent.empty() ? -1 : inlet.to.get(), .events = POLLOUT});
    sys::wait_for(sources);
    auto source = sources.begin() + 2;
    for (Outlet& outlet : outlets_) {
      if ((source++)->revents != 0) outlet.move();
    }
    move_input(sources[1].revents != 0);
  }
}

void TaskStreams::flush() {
  for (Outlet& outlet : outlets_) {
    for (int reads = 0; outlet.from && reads < 1000 && outlet.move();) ++reads;
    if (outlet.from) outlet.write_lines(true);
  }
}

}  // namespace berth::compat
