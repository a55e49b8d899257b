#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "model/gpu.h"

namespace berth::health {

// Cards that are out of service until somebody resumes them. Each has a file in health/drained that is named by its
// UUID, so a drain outlasts reboots and renumbering. The file is one line: "UNIX-TIME USER REASON...", with "-" as the
// user for a fault.

struct Drain {
  Time time;
  std::string user;  // Empty if a hardware fault drained it.
  std::string reason;
};

using Drains = std::map<std::string, Drain>;

// `folder` is the home's health folder.
std::string drains_folder(const std::string& folder);
Drains read_drains(const std::string& folder);
Result<> put_drain(const std::string& folder, const std::string& uuid, const Drain& drain);
Result<> remove_drain(const std::string& folder, const std::string& uuid);

// The card's own or, for a MIG instance, its parent's. Null if there is none.
const Drain* drain_of(const Drains& drains, const Gpu& card);

// In words, the hardware fault for which one of these cards is drained. Empty if none is.
std::string fault_among(const Drains& drains, const std::vector<Gpu>& cards);

// One that is out of order anyway stays as it is.
void apply_drains(const Drains& drains, Gpu& card);
// Also gives the reason.
void apply_drains(const Drains& drains, GpuStatus& status);

// After faults. A program can bring one out in any card, and must not take them all out of service.
constexpr std::uint32_t kMostReruns = 2;

}  // namespace berth::health
