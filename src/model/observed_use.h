// What a running task has been seen to do with its cards.
#pragma once

#include <string>

#include "model/meter.h"
#include "model/step.h"

namespace berth {

struct ObservedUse {
  Meter meter;
  GpuUsage usage;    // The meter's total at the last poll of the cards.
  std::string note;  // Where the task went beyond its grant, in words for its record.
  StepList steps;
};

}  // namespace berth
