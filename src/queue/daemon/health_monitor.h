// Follows the cards' health for the queue. It records faults as they come, and takes a card with a hardware fault out
// of service. What then happens to a task on that card is for lifecycle/task.h to say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "gpu/xid_listener.h"
#include "health/drains.h"
#include "health/monitor.h"
#include "model/gpu.h"
#include "queue/daemon/cards.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/publisher.h"
#include "sys/event_loop.h"
#include "sys/host.h"

namespace berth::queue {

class HealthMonitor {
 public:
  HealthMonitor(sys::EventLoop& loop, Cards& cards, Publisher& publisher)
      : loop_(loop), cards_(cards), publisher_(publisher) {}

  // Begins to follow the kernel's log, once the cards have been found. `folder` is the home's health folder.
  // If a cluster's hooks use the same home, their commands may resume a card too.
  void start(health::Monitor monitor, std::string folder, bool is_shared_with_cluster);
  // Records the faults that have come since the last turn. It listens for NVML's events only while there are GPU jobs.
  void poll(bool has_gpu_jobs);

  Result<> drain(const std::string& uuid, const health::Drain& drain);
  Result<> resume(const std::string& uuid);

  // A card stays drained if its file is deleted or emptied. These find that out, and write the files again.
  [[nodiscard]] bool drains_are_stored() const { return lost_drains().empty(); }
  Result<> store_drains();

  [[nodiscard]] const health::Drains& drains() const { return drains_; }
  [[nodiscard]] std::string contained_fault_among(const std::vector<Gpu>& cards, Time since) const;
  [[nodiscard]] const std::string& warning() const { return warning_; }
  [[nodiscard]] Deadlines deadlines() const { return {record_again_at_, listen_until_, restart_listener_at_}; }

 private:
  void record_faults();
  void reload_drains();
  [[nodiscard]] health::Drains lost_drains() const;
  // Starts, restarts or stops the process that listens for NVML's events.
  void update_listener(bool has_gpu_jobs);
  void stop_listener();
  void handle_listener();

  sys::EventLoop& loop_;
  Cards& cards_;
  Publisher& publisher_;
  std::string folder_;
  bool is_shared_with_cluster_ = false;
  std::optional<health::Monitor> monitor_;
  health::Drains drains_;
  std::uint64_t polls_seen_ = 0;
  bool has_unrecorded_faults_ = false;
  std::string warning_;
  std::optional<gpu::XidListener> listener_;
  Strings listened_addresses_;
  sys::EventLoop::Watch log_watch_;
  sys::EventLoop::Watch listener_watch_;
  sys::Instant record_again_at_;
  sys::Instant listen_until_;
  sys::Instant restart_listener_at_;
};

}  // namespace berth::queue
