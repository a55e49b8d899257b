#pragma once

#include "base/result.h"
#include "health/fault_index.h"
#include "health/trials.h"
#include "history/store.h"
#include "model/suspect.h"

namespace berth::health {

// Every card and host with its verdict and its evidence.
Suspects judge(const Trials& trials, const FaultIndex& faults);

// From the records that the query finds, and the faults of their time.
Result<Suspects> find_suspects(history::Store& store, history::Query query, const FaultIndex& faults);

}  // namespace berth::health
