// Which card had which minor number, from the lines that slurmd's AutoDetect logs at debug2.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "base/time.h"
#include "model/gpu.h"

namespace berth::formats::slurm {

class DetectedCards {
 public:
  // Whether a message of slurmd's own may be one that `read` takes.
  static bool is_about_cards(std::string_view message);
  void read(std::string_view message, Time time);
  // It has only its minor number, unless the slurmd that ran at that time had named it.
  [[nodiscard]] Gpu card(std::uint32_t minor, Time time) const;

 private:
  struct Sighting {
    Gpu card;
    Time time;
    bool is_claimed = false;  // A start of slurmd has followed it, so it says nothing of the next start.
  };

  std::map<std::uint32_t, Sighting> sightings_;
  Gpu partial_;  // The card whose lines are being read.
};

}  // namespace berth::formats::slurm
