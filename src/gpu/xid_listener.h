#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "model/fault.h"
#include "sys/fd.h"
#include "sys/process_handle.h"

namespace berth::gpu {

// The first argument of the process that waits for NVML's events. The others are its cards' PCI addresses.
constexpr const char* kListenerVerb = "_events";

// The body of that process. It ends when NVML has no events to give, or when nobody reads them.
void write_xid_events(int fd, const Strings& addresses);

// NVML tells anyone of Xids, also where only root may read the kernel's log. The listener keeps its cards open, which
// stands in the way of resetting them.
class XidListener {
 public:
  static Result<XidListener> start(const Strings& addresses);

  XidListener(XidListener&&) = default;
  XidListener& operator=(XidListener&&) = delete;
  XidListener(const XidListener&) = delete;
  XidListener& operator=(const XidListener&) = delete;
  ~XidListener();

  [[nodiscard]] int fd() const { return pipe_.get(); }
  // What has arrived. It fails once the process has ended.
  Result<std::vector<Fault>> take();

 private:
  XidListener(sys::Fd pipe, sys::ProcessHandle process) : pipe_(std::move(pipe)), process_(std::move(process)) {}

  sys::Fd pipe_;
  sys::ProcessHandle process_;
  std::string unread_;
};

}  // namespace berth::gpu
