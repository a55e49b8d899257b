#include "engines/job_run.h"

namespace berth::engines {

bool JobRun::has_made(const Record& record) const {
  // The node has a clock of its own.
  constexpr Seconds kSlack{60};
  return record.engine == engine && record.own_number() == number && record.attempt == attempt && started &&
         record.moment() >= *started - kSlack && (!ended || record.moment() <= *ended + kSlack);
}

}  // namespace berth::engines
