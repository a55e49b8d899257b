// The least that a queue can do if it syncs each job to disk before it acknowledges it: one call, one page and one
// sync. It reads no options, keeps no state and recovers nothing, so no real queue with that promise can be much
// quicker.
//
//   floor FOLDER --serve | PROGRAM | --wait
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

using Page = std::array<char, 4096>;  // A pipe keeps one in one piece.
constexpr int kSlots = 4;
constexpr off_t kLogPages = 500;

template <class T>
T must(T result) {
  if (result >= 0) return result;
  std::perror("floor");
  std::exit(1);
}

bool receive(int fd, Page& page) { return must(::read(fd, page.data(), page.size())) > 0; }

[[noreturn]] void run_jobs(int jobs, int endings) {
  for (Page program{}; receive(jobs, program);) {
    auto name = std::to_array("output-XXXXXX");
    const int output = must(::mkstemp(name.data()));
    must(::dup2(output, STDOUT_FILENO));
    ::close(output);
    const std::array<char*, 2> argv = {program.data(), nullptr};
    if (pid_t job = 0; ::posix_spawn(&job, program.data(), nullptr, nullptr, argv.data(), environ) == 0)
      ::waitpid(job, nullptr, 0);
    must(::write(endings, ".", 1));
  }
  ::_exit(0);
}

[[noreturn]] void serve(int listener) {
  Page page{};
  const int log = must(::open("log", O_WRONLY | O_CREAT, 0600));
  for (off_t i = 0; i < kLogPages; ++i) must(::write(log, page.data(), page.size()));
  must(::fsync(log));
  std::array<int, 2> jobs{};
  std::array<int, 2> endings{};
  must(::pipe(jobs.data()));
  must(::pipe(endings.data()));
  for (int slot = 0; slot < kSlots; ++slot) {
    if (must(::fork()) > 0) continue;
    ::close(jobs[1]);
    run_jobs(jobs[0], endings[1]);
  }
  for (off_t accepted = 0, ended = 0;;) {
    const int client = must(::accept(listener, nullptr, nullptr));
    const bool is_job = receive(client, page) && std::string_view(page.data()) != "--wait";
    if (is_job) {
      must(::pwrite(log, page.data(), page.size(), accepted++ % kLogPages * std::ssize(page)));
      must(::fdatasync(log));
    }
    while (!is_job && ended < accepted) ended += must(::read(endings[0], page.data(), page.size()));
    ::close(client);
    if (is_job) must(::write(jobs[1], page.data(), page.size()));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  must(::chdir(argv[1]));
  const sockaddr_un name{AF_UNIX, "socket"};
  const auto* const address = reinterpret_cast<const sockaddr*>(&name);
  const int socket = must(::socket(AF_UNIX, SOCK_STREAM, 0));
  const std::string_view word = argv[2];
  if (word == "--serve") {
    must(::bind(socket, address, sizeof name));
    must(::listen(socket, SOMAXCONN));
    serve(socket);
  }
  Page page{};
  word.copy(page.data(), page.size() - 1);
  must(::connect(socket, address, sizeof name));
  must(::write(socket, page.data(), page.size()));
  receive(socket, page);
}
