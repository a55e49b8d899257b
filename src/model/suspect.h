#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "model/fault.h"
#include "model/gpu.h"

namespace berth {

// What history says of one card, or of one host.
struct Suspicion {
  enum class Verdict : std::uint8_t { kNoEvidence, kTooFewJobs, kSuspect };

  struct Affected {
    std::string user;
    std::uint64_t jobs = 0;
    std::uint64_t failures = 0;
  };

  Gpu card;       // Where it was last. For a host, only `host` is set.
  Strings hosts;  // All that the card has been in.
  Verdict verdict = Verdict::kNoEvidence;
  bool host_is_suspect = false;
  std::uint64_t jobs = 0;
  std::uint64_t failures = 0;
  double expected = 0;  // Failures, had its jobs done as the same work did elsewhere.
  // The part of its otherwise good jobs that it fails, and a 95% interval for that. Unknown with nothing to compare.
  struct Extra {
    double likeliest = 0;
    double least = 0;
    double most = 0;
  };
  std::optional<Extra> extra;
  double chance = 1;            // That any of so many healthy cards, or hosts, would look as bad.
  std::vector<Affected> users;  // Those with failures, the worst first.
  std::vector<Fault> faults;    // Other than applications'.
  Strings notes;
};

inline std::string_view to_string(Suspicion::Verdict verdict) {
  return words("no-evidence too-few-jobs suspect").at(static_cast<std::size_t>(verdict));
}

// Suspects come first in each list.
struct Suspects {
  std::uint64_t jobs = 0;
  std::vector<Suspicion> cards;
  std::vector<Suspicion> hosts;
};

}  // namespace berth
