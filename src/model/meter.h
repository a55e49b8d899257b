#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/codec.h"
#include "base/size.h"
#include "base/time.h"
#include "model/gpu_use.h"

namespace berth {

// What a job did with its cards. What no look at them has shown is unknown.
struct GpuUsage {
  std::optional<std::uint32_t> utilisation;  // Percent, over its time and its cards.
  std::optional<Bytes> peak_memory;          // On any one card.
  std::optional<std::uint64_t> joules;       // Of all its cards.
  BERTH_FIELDS(utilisation, peak_memory, joules)
  bool operator==(const GpuUsage&) const = default;
};

// Adds up the looks at one job's cards, however unevenly they come.
class Meter {
 public:
  void add(const std::string& uuid, const GpuUse& use, Millis clock);

  // Energy is the mean power between the looks, over the whole `duration`. Nothing is known unless it is for all
  // `cards`.
  [[nodiscard]] GpuUsage total(std::size_t cards, Seconds duration) const;

  // For how long every look has found the card doing nothing.
  [[nodiscard]] Seconds idle_time(const std::string& uuid) const;

  BERTH_FIELDS(cards_)

 private:
  struct Card {
    std::string uuid;
    std::int64_t last_look = 0;  // These times are milliseconds.
    std::int64_t busy = 0;       // Times percent.
    std::int64_t loaded_for = 0;
    std::int64_t idle_for = 0;
    std::optional<Bytes> peak_memory;
    std::optional<std::uint64_t> last_counter;
    std::uint64_t millijoules = 0;
    std::int64_t powered_for = 0;
    bool was_idle = false;
    BERTH_FIELDS(uuid, last_look, busy, loaded_for, idle_for, peak_memory, last_counter, millijoules, powered_for,
                 was_idle)
  };

  std::vector<Card> cards_;
};

}  // namespace berth
