// The cards that slurmd's log says each job was allowed, in the wordings of Slurm 19.05 to 26.05.
//
// As each step starts, it logs for every device of the node whether its job may open it. Those lines are the only
// evidence of a grant, and the log does not say where one attempt of a job ends and the next begins. So the steps are
// read first, and are then grouped into attempts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "formats/slurm/detected_cards.h"
#include "model/gpu.h"
#include "model/record.h"

namespace berth::formats::slurm {

bool is_slurmd_line(std::string_view line);

class SlurmdLog {
 public:
  // Lines of one host, in order. Their times are taken to be local, unless they name a zone.
  void read(std::string_view line);
  // They have no host or cluster. A card has a UUID only if the log named it when that slurmd started. A record has an
  // end only if the log has the end of each of its steps.
  [[nodiscard]] std::vector<Record> records() const;
  // How many lines gave a card to a job whose number or time could not be read.
  [[nodiscard]] std::size_t unread_grants() const { return unread_grants_; }

 private:
  struct Step {
    std::string job;
    std::string name;
    Time started;
    std::optional<Time> ended;
    std::map<std::uint32_t, bool> allows;  // By minor number.
    std::vector<Gpu> cards;
    bool contradicts_itself = false;
    bool confinement_failed = false;
  };
  class Attempt;

  void read_step(std::string_view label, std::string_view stamp, std::string_view message);
  void add_device(std::string_view label, Time time, std::uint32_t minor, bool is_allowed);

  std::vector<Step> steps_;
  std::map<std::string, std::size_t, std::less<>> latest_step_;  // By its label, such as "12.batch".
  DetectedCards detected_;
  std::size_t unread_grants_ = 0;
};

}  // namespace berth::formats::slurm
