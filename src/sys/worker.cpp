#include "sys/worker.h"

#include <unistd.h>

#include <csignal>

#include "sys/descriptors.h"
#include "sys/files.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

namespace berth::sys {

Result<std::string> within(Millis patience, const std::function<Result<std::string>()>& work) {
  Pipe pipe = TRY(make_pipe());
  const pid_t worker = ::fork();
  if (worker < 0) return os_error(errno, "start", "its worker");
  if (worker == 0) {
    // Whoever started this process may be reading its output to the end, or waiting for a lock that it holds.
    ::dup2(pipe.write.get(), kLinkFd);
    close_descriptors_from(kLinkFd + 1);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::close(stream);
    fill_standard_descriptors();
    const Result<std::string> result = work();
    static_cast<void>(write_all(kLinkFd, result ? "+" + *result : "-" + result.error().message, "a pipe"));
    ::_exit(0);
  }
  pipe.write = Fd();
  if (!wait_readable(pipe.read.get(), deadline_in(patience))) {
    ::kill(worker, SIGKILL);
    return fail("it did not finish in time; a file system or the GPU driver hangs");
  }
  const std::string answer = TRY(read_all(pipe.read.get(), "a pipe"));
  if (answer.starts_with('+')) return answer.substr(1);
  return fail("{}", answer.empty() ? "it crashed" : answer.substr(1));
}

}  // namespace berth::sys
