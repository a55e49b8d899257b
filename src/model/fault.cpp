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

constexpr std::uint32_t kContainedMemoryError = 94;
constexpr std::uint32_t kRecoveryAction = 154;
// These say "Fatal" or "Nonfatal", and the catalogue asks for a reset after the first.
constexpr std::string_view kGradedNvLinkErrors = "74 144 145 146 147 148 149";

// This follows the actions in NVIDIA's Xid catalogue of October 2025:
//
//   hardware      the card must be reset, the machine restarted, or its cables seen to;
//   wear          the hardware had an error, and the card may stay in service;
//   application   the program is to be checked;
//   unclear       the catalogue only refers to NVIDIA's support, or has no action.
//
// 109 is the exception. The catalogue asks for a reset, but NVIDIA's device plugin for Kubernetes takes it for a
// program's error, and a program must not be able to drain one card after another.
constexpr auto kXids = std::to_array<XidMeaning>({
    {"13", Cause::kApplication, "ran an illegal instruction or access"},
    {"31", Cause::kApplication, "was given an illegal address"},
    {"43", Cause::kApplication, "stopped a program's work after its error"},
    {"45", Cause::kApplication, "cleared up after a program that was stopped"},
    {"11 25 32 69 80", Cause::kApplication, "refused a program's commands"},

    {"8", Cause::kUnclear, "stalled on a program's commands"},
    {"37 38", Cause::kUnclear, "had a firmware error"},
    {"39 40 41 70 71 72 75 76 77 85 126 127 128 129 130 131 132 133 134 135", Cause::kUnclear,
     "had an error in a copy engine"},
    {"60 68 82 83 84 86 88 89 96 97 98 99 100 101 102 103 104 105 139 142", Cause::kUnclear,
     "had an error in a video or image engine"},
    {"44", Cause::kUnclear, "had an error switching between programs"},
    {"109", Cause::kUnclear, "timed out switching between programs"},
    {"137", Cause::kUnclear, "refused an access over NVLink"},
    {"154", Cause::kUnclear, "asked for another recovery action"},

    {"63", Cause::kWear, "retired a piece of its memory"},
    {"92", Cause::kWear, "corrected many memory errors"},
    {"93", Cause::kWear, "passed the wear limit of its InfoROM"},
    {"94", Cause::kWear, "had a memory error that it confined to one program"},
    {"121", Cause::kWear, "corrected errors on the link to its CPU"},
    {"160", Cause::kWear, "marked a memory channel for repair"},
    {"157 161", Cause::kWear, "had no spare for a faulty unit"},
    {kGradedNvLinkErrors, Cause::kWear, "had an NVLink error"},

    {"46", Cause::kHardware, "stopped processing"},
    {"48 95 140 171 172", Cause::kHardware, "had a memory error that it could not correct"},
    {"54", Cause::kHardware, "lacks its auxiliary power"},
    {"62 119 120 143 158", Cause::kHardware, "had its firmware halt or time out"},
    {"64", Cause::kHardware, "could not retire a bad piece of its memory"},
    {"79", Cause::kHardware, "fell off the bus"},
    {"110", Cause::kHardware, "had a security fault"},
    {"136", Cause::kHardware, "could not bring up a link"},
    {"150 155", Cause::kHardware, "had an NVLink error"},
    {"156", Cause::kHardware, "needs a reset, to retire a faulty unit"},
});

bool is_graded_by_detail(std::uint32_t code) {
  return code == kRecoveryAction || is_among(std::to_string(code), kGradedNvLinkErrors);
}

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

bool Fault::is_contained() const { return kind == "xid" && code == kContainedMemoryError; }

Cause cause_of_xid(std::uint32_t code, std::string_view detail) {
  if (code == kRecoveryAction) {
    if (contains(detail, " to 0x") && !contains(detail, " to 0x0")) return Cause::kHardware;
  } else if (is_graded_by_detail(code) && is_among("fatal", lower(detail))) {
    return Cause::kHardware;
  }
  return meaning_of(code).cause;
}

Cause current_cause(const Fault& stored) {
  if (stored.kind != "xid" || is_graded_by_detail(stored.code)) return stored.cause;
  const XidMeaning meaning = meaning_of(stored.code);
  return meaning.codes.empty() ? stored.cause : meaning.cause;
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
