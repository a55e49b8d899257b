// Chooses how the queue's jobs are confined, and keeps that choice usable for as long as the daemon runs.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "config/settings.h"
#include "isolate/confinement.h"
#include "model/gpu.h"

namespace berth::queue {

class Confiner {
 public:
  Confiner(const config::Settings& settings, const std::string& queue_id)
      : settings_(settings), cgroup_name_("berth-" + queue_id) {}

  // Finds the best mechanism that works. If a job started this daemon, it also moves the daemon out of that job.
  Result<> choose(bool cards_are_simulated);
  // Gives up confinement if one of the cards could not be denied, since half a confinement would be recorded as a whole
  // one. It fails instead if the settings demand confinement.
  Result<> check_deniable(const std::vector<Gpu>& cards);
  // Gets a new scope from systemd, if the one for jobs has been stopped.
  Result<> renew();

  [[nodiscard]] const isolate::Confinement& confinement() const { return confinement_; }

 private:
  const config::Settings& settings_;
  std::string cgroup_name_;
  isolate::Confinement confinement_;
};

}  // namespace berth::queue
