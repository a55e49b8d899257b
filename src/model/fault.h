#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.h"
#include "base/result.h"
#include "base/time.h"
#include "model/gpu.h"

namespace berth {

// From the least grave to the gravest. Only the last takes a card out of service.
enum class Cause : std::uint8_t {
  kApplication,
  kUnclear,
  kWear,  // The hardware has coped with something.
  kHardware,
};

std::string_view to_string(Cause cause);
Result<Cause> parse_cause(std::string_view text);

// Something that a card's driver reported. Its key is its host, address, time, kind and code.
struct Fault {
  Time time;
  Time since;  // For one that was found by looking: the look before. Otherwise the same as `time`.
  std::string host;
  std::string uuid;  // Empty if unknown.
  std::string pci;
  // "xid", "sxid", "lost", "vanished", "ecc-uncorrected", "ecc-corrected", "remap", "remap-pending" or "remap-failed".
  std::string kind;
  std::uint32_t code = 0;  // The Xid.
  Cause cause = Cause::kUnclear;
  std::string detail;  // The driver's words.
  BERTH_FIELDS(time, since, host, uuid, pci, kind, code, cause, detail)
  bool operator==(const Fault&) const = default;

  // Of that card, or of the card that it is an instance of.
  [[nodiscard]] bool is_of(const Gpu& card) const;
  // One fault logs many lines, and is heard through both NVML and the kernel's log.
  [[nodiscard]] bool is_like(const Fault& other) const;
  // A memory error that ends the program which met it, and leaves the card fit for the next.
  [[nodiscard]] bool is_contained() const;
  // Whether a job that fails with this fault fails because of the card.
  [[nodiscard]] bool breaks_jobs() const { return cause == Cause::kHardware || is_contained(); }
};

constexpr Seconds kFaultEchoes{5};

// `detail` is what followed the number. NVML's events have none.
Cause cause_of_xid(std::uint32_t code, std::string_view detail);
// The cause of a fault that an earlier release may have judged. Where the Xid alone decides it, it is judged again.
Cause current_cause(const Fault& stored);

// To follow a card's name: "fell off the bus".
std::string what_happened(const Fault& fault);
// "Xid 79", or the kind.
std::string label_of(const Fault& fault);
// "card GPU-9192cec0 fell off the bus during this job (Xid 79 at ..., a hardware fault)".
std::string describe_for_job(const Fault& fault, std::optional<Time> job_ended);

// In the order of time, and without echoes.
std::vector<Fault> without_echoes(std::vector<Fault> faults);

}  // namespace berth
