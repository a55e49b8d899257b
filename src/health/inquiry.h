#pragma once

#include <vector>

#include "base/text.h"
#include "health/comparison.h"
#include "health/trials.h"

namespace berth::health {

// Decides which cards and hosts fail more jobs than chance allows.
//
// It takes the worst, asks what else could explain it (one user's work, its host, a card that it always runs with),
// sets the jobs that are then explained aside, and begins again. So a faulty card's neighbours are judged without the
// jobs that they shared with it.

struct Ruling {
  bool is_suspect = false;
  double chance = 1;
  Strings notes;
};

struct Rulings {
  std::vector<Ruling> of_units;
  JobSet explained;  // By a suspect, or by a group of cards that cannot be told apart.
};

Rulings inquire(const Trials& trials);

}  // namespace berth::health
