#pragma once

#include <map>
#include <optional>

#include "gpu/xid_listener.h"
#include "health/monitor.h"
#include "queue/daemon/cards.h"
#include "queue/daemon/ledger.h"
#include "queue/daemon/publisher.h"
#include "queue/daemon/runner.h"

namespace berth::queue {

// The cards' health, as the queue sees to it: faults are recorded as they come, a card with a hardware fault gets no
// more jobs, and a job with --requeue runs again on another.
class Care {
 public:
  Care(sys::EventLoop& loop, Cards& cards, const Ledger& ledger, Runner& runner, Publisher& publisher)
      : loop_(loop), cards_(cards), ledger_(ledger), runner_(runner), publisher_(publisher) {}

  // Once the cards have been found.
  void start(health::Monitor monitor, std::string folder);

  // At the start of each turn.
  void tend();

  // What becomes of a task that has ended. Nothing while a look at its cards may still show that it should run again.
  std::optional<Ending> judge(const Task& task, Ending ending);

  Result<> drain(const std::string& uuid, const health::Drain& drain);
  Result<> resume(const std::string& uuid);

  [[nodiscard]] const health::Drains& drains() const { return drains_; }
  [[nodiscard]] const std::string& warning() const { return warning_; }

 private:
  void record();
  void reload_drains();
  void keep_listener();
  void hear_listener();
  // The drain that a fault of one of its cards caused while it ran, in words. Empty if there is none.
  [[nodiscard]] std::string fault_during(const Task& task) const;
  [[nodiscard]] bool may_run_again(const Task& task) const;

  sys::EventLoop& loop_;
  Cards& cards_;
  const Ledger& ledger_;
  Runner& runner_;
  Publisher& publisher_;
  std::string folder_;
  std::optional<health::Monitor> monitor_;
  health::Drains drains_;
  std::uint64_t looks_seen_ = 0;
  bool has_news_ = false;
  std::string warning_;
  std::map<JobId, sys::Instant> undecided_;  // Since when.
  std::optional<gpu::XidListener> listener_;
  Strings listened_to_;
  sys::EventLoop::Watch log_watch_;
  sys::EventLoop::Watch listener_watch_;
  sys::EventLoop::Watch listener_stays_;
  sys::EventLoop::Watch listener_rests_;
  sys::EventLoop::Watch retry_;
  sys::EventLoop::Watch recheck_;
};

}  // namespace berth::queue
