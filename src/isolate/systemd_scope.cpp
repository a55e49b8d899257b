#include "isolate/systemd_scope.h"

#include <csignal>

#include "sys/files.h"
#include "sys/host.h"
#include "sys/sockets.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

namespace berth::isolate {
namespace {

// The holder is cat, which systemd-run becomes once it is inside the scope. So an echo means that the scope exists, and
// anything else is systemd-run's complaint.
Result<> await_echo(const sys::Fd& socket) {
  constexpr Seconds kPatience{30};
  constexpr std::string_view kGreeting = "\n";
  static_cast<void>(sys::send_some(socket, kGreeting, {}));
  const sys::Instant deadline = sys::deadline_in(kPatience);
  for (std::string answer; answer != kGreeting;) {
    if (!sys::wait_readable(socket.get(), deadline)) return fail("it did not answer within {} s", kPatience.count());
    if (sys::read_some(socket.get(), answer, "systemd-run").value_or(0) == 0)
      return fail("{}", answer.empty() ? "systemd-run failed" : trim(answer));
  }
  return {};
}

// A line of /proc/PID/cgroup is "number:controllers:/path".
Result<std::string> cgroup_of_unit(pid_t member, const std::string& unit) {
  const std::string lines = sys::read_value(fmt::format("/proc/{}/cgroup", member));
  for (const std::string_view line : split(lines, '\n')) {
    if (line.ends_with("/" + unit)) return std::string(cut(line, '/').second);
  }
  return fail("{} is not where this process can see it", unit);
}

Result<SystemdScope> run_holder(const std::string& unit) {
  const std::string path = "/usr/bin:/bin";
  const std::string program = TRY(sys::find_program("systemd-run", path, "/"));
  // At a shutdown the service must stop before the jobs do, or it would start waiting jobs in their place.
  const Strings argv = {"systemd-run",
                        "--quiet",
                        "--scope",
                        "--collect",
                        "--unit=" + unit,
                        "--description=berth's jobs",
                        "--property=Delegate=yes",
                        "--property=TasksMax=infinity",
                        "--property=Before=berth.service",
                        "cat"};
  auto [ours, theirs] = TRY(sys::socket_pair());
  const pid_t holder = TRY(sys::spawn_with_streams(program, argv, {"PATH=" + path, "SYSTEMD_LOG_LEVEL=err"},
                                                   {theirs.get(), theirs.get(), theirs.get()}, sys::Session::kNew));
  theirs.close();
  if (Result<> echoed = await_echo(ours); !echoed) {
    ::kill(holder, SIGKILL);
    sys::reap(holder);
    return Failure(std::move(echoed.error()));
  }
  std::string cgroup = TRY(cgroup_of_unit(holder, unit));
  return SystemdScope{.cgroup = std::move(cgroup), .holder = holder, .lease = std::move(ours)};
}

}  // namespace

bool systemd_is_init() { return sys::exists("/run/systemd/system") && sys::exists("/run/systemd/private"); }

Result<SystemdScope> start_delegated_scope(std::string_view stem) {
  Result<SystemdScope> scope = run_holder(fmt::format("{}-{:08x}.scope", stem, sys::random_number() & 0xffffffffU));
  if (scope) return scope;
  return Failure(std::move(scope.error()))
      .in("systemd gave berth no cgroup for its jobs")
      .help("see `systemctl status`, or name a cgroup of berth's own as `cgroup` in berth.toml");
}

}  // namespace berth::isolate
