#include "model/fault.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"

namespace berth {
namespace {

constexpr std::array<std::string_view, 4> kCauseNames = {"application", "unclear", "wear", "hardware"};

struct XidMeaning {
  std::string_view codes;
  Cause cause;
  std::string_view words;
};

// After NVIDIA's Xid catalogue. Where it asks for a reset of the card, the cause counts as hardware; 109 is disputed.
constexpr auto kXids = std::to_array<XidMeaning>({
    {"13", Cause::kApplication, "ran an illegal instruction or access"},
    {"31", Cause::kApplication, "was given an illegal address"},
    {"43", Cause::kApplication, "stopped a program's work after its error"},
    {"45", Cause::kApplication, "cleared up after a program that was stopped"},
    {"8 32 68 69", Cause::kApplication, "refused or stalled on a program's commands"},
    {"63", Cause::kWear, "retired a piece of its memory"},
    {"92", Cause::kWear, "corrected many memory errors"},
    {"48 94 95 140 171 172", Cause::kHardware, "had a memory error that it could not correct"},
    {"64", Cause::kHardware, "could not retire a bad piece of its memory"},
    {"62 119 120 143 158", Cause::kHardware, "had its firmware halt or time out"},
    {"79", Cause::kHardware, "fell off the bus"},
    {"109", Cause::kUnclear, "timed out switching between programs"},
    {"74 144 145 146 147 148 149 150", Cause::kWear, "had an NVLink error"},
    {"154", Cause::kUnclear, "asked for another recovery action"},
});

XidMeaning meaning_of(std::uint32_t code) {
  const std::string number = std::to_string(code);
  const auto* const found =
      std::ranges::find_if(kXids, [&](const XidMeaning& each) { return is_among(number, each.codes); });
  return found == kXids.end() ? XidMeaning{"", Cause::kUnclear, "reported an error"} : *found;
}

}  // namespace

std::string_view to_string(Cause cause) {
  return kCauseNames.at(std::min(static_cast<std::size_t>(cause), kCauseNames.size() - 1));
}

Result<Cause> parse_cause(std::string_view text) {
  const auto* const found = std::ranges::find(kCauseNames, text);
  if (found == kCauseNames.end()) return bad_input("{} is not application, unclear, wear or hardware", quote(text));
  return static_cast<Cause>(found - kCauseNames.begin());
}

bool Fault::is_of(const Gpu& card) const {
  if (!uuid.empty() && !card.uuid.empty()) return uuid == card.uuid || uuid == card.parent;
  return !pci.empty() && pci == card.pci && host == card.host;
}

bool Fault::is_like(const Fault& other) const {
  return std::tie(code, kind, pci, host) == std::tie(other.code, other.kind, other.pci, other.host) &&
         (!pci.empty() || uuid == other.uuid);
}

Cause cause_of_xid(std::uint32_t code, std::string_view detail) {
  constexpr std::uint32_t kRecoveryAction = 154;
  const XidMeaning meaning = meaning_of(code);
  if (code == kRecoveryAction && contains(detail, " to 0x"))
    return contains(detail, " to 0x0") ? Cause::kUnclear : Cause::kHardware;
  if (contains(meaning.words, "NVLink") && is_among("fatal", lower(detail))) return Cause::kHardware;
  return meaning.cause;
}

std::string what_happened(const Fault& fault) {
  static const std::map<std::string_view, std::string_view> kinds = {
      {"sxid", "is an NVSwitch that reported an error"},
      {"lost", "was lost by its driver"},
      {"vanished", "vanished from the machine"},
      {"ecc-uncorrected", "had a memory error that it could not correct"},
      {"ecc-corrected", "corrected a memory error"},
      {"remap", "retired a piece of its memory"},
      {"remap-pending", "began to need a reset, to retire a piece of its memory"},
      {"remap-failed", "could not retire a bad piece of its memory"}};
  const auto found = kinds.find(fault.kind);
  return std::string(found == kinds.end() ? meaning_of(fault.code).words : found->second);
}

std::string label_of(const Fault& fault) {
  return fault.kind.ends_with("xid") ? fmt::format("{}Xid {}", fault.kind == "sxid" ? "S" : "", fault.code)
                                     : fault.kind;
}

std::string describe_for_job(const Fault& fault, std::optional<Time> job_ended) {
  constexpr std::array<std::string_view, 4> kVerdicts = {"the program's fault, and not the card's", "of unclear cause",
                                                         "a sign of wear", "a hardware fault"};
  return fmt::format(
      "card {} {} {} ({} at {}, {})", fault.uuid.empty() ? fault.pci : short_uuid(fault.uuid), what_happened(fault),
      job_ended && fault.time > *job_ended + kFaultEchoes ? "during this job or just after it" : "during this job",
      label_of(fault), format_local(fault.time),
      kVerdicts.at(std::min(static_cast<std::size_t>(fault.cause), kVerdicts.size() - 1)));
}

std::vector<Fault> without_echoes(std::vector<Fault> faults) {
  std::ranges::stable_sort(faults, {}, &Fault::time);
  std::vector<Fault> kept;
  for (Fault& fault : faults) {
    auto earlier = kept.rbegin();
    const auto is_near = [&] { return earlier != kept.rend() && fault.time - earlier->time <= kFaultEchoes; };
    while (is_near() && !earlier->is_like(fault)) ++earlier;
    if (!is_near()) {
      kept.push_back(std::move(fault));
      continue;
    }
    if (earlier->uuid.empty()) earlier->uuid = fault.uuid;
    if (earlier->detail.empty() || fault.cause > earlier->cause) earlier->detail = fault.detail;
    earlier->cause = std::max(earlier->cause, fault.cause);
  }
  return kept;
}

}  // namespace berth
