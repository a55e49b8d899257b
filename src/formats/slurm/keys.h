// The keys that Slurm's configuration files may hold, release by release.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace berth::formats::slurm {

// 2205 for Slurm 22.05.
using Release = std::uint32_t;
// "22.05" or "22.05.8".
Result<Release> parse_release(std::string_view text);
std::string format_release(Release release);

// From this release, every Prolog= and Epilog= line is run. Before it, only the last one is.
constexpr Release kSeveralPrologsSince = 2405;

enum class Section : std::uint8_t {
  kCluster,    // A line of its own in slurm.conf.
  kNode,       // After NodeName= in slurm.conf.
  kPartition,  // After PartitionName=.
  kGres,
  kCgroup,
  kPowerAction,  // After PowerAction=.
};

struct Key {
  std::string_view name;
  Release since = 0;
  Release ignored = 0;  // The first release in which the key does nothing, or 0.
  Release gone = 0;     // The first release that does not start with the key, or 0.
};
const std::vector<Key>& keys_of(Section section);
// Null if no release has it.
const Key* find_key(Section section, std::string_view name);

}  // namespace berth::formats::slurm
