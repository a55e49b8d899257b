#include "gpu/probe.h"

#include <cerrno>
#include <csignal>

#include "sys/environment.h"
#include "sys/files.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

namespace berth::gpu {

Probe::Probe(Millis patience) : patience_(patience), deadline_(sys::deadline_in(patience)) {
  if (const Result<> started = start(); !started) {
    report_.problem = started.error().message;
    done_ = true;
  }
}

Result<> Probe::start() {
  sys::Pipe pipe = TRY(sys::make_pipe(O_NONBLOCK));
  const Strings argv{"berth", kProbeVerb};
  const pid_t pid = TRY(sys::spawn_helper(sys::kOwnProgram, argv, sys::current_environment(), pipe.write.get()));
  process_ = TRY(sys::ProcessHandle::open(pid));
  pipe_ = std::move(pipe.read);
  return {};
}

void Probe::advance() {
  if (done_) return;
  const Result<std::size_t> got = sys::read_some(pipe_.get(), text_, "the probe's report");
  if (!got && got.error().code == EAGAIN) {
    if (sys::steady_now() >= deadline_) give_up();
    return;
  }
  deadline_ = sys::deadline_in(patience_);
  report_ = read_nvml_report(text_);
  done_ = got.value_or(0) == 0;
  if (done_ && report_.installed && report_.problem.empty() && !report_.complete())
    report_.problem = "the probe crashed";
}

void Probe::give_up() {
  if (process_) process_->send_signal(SIGKILL);
  done_ = true;
  killed_ = true;
  if (report_.complete()) return;  // It hung only on its way out.
  report_.problem = fmt::format("no answer within {} s", std::chrono::ceil<Seconds>(patience_).count());
  if (!report_.count) return;
  report_.problem += fmt::format(" for its card {}", report_.cards.size());
  report_.cards.push_back({.health = GpuHealth::kUnresponsive});
}

bool Probe::is_stuck() const { return killed_ && process_ && !process_->has_ended(); }

NvmlReport ask_nvml(Millis patience) {
  Probe probe(patience);
  while (!probe.done()) {
    sys::wait_readable(probe.fd(), probe.deadline());
    probe.advance();
  }
  return probe.report();
}

}  // namespace berth::gpu
