// The calls of `berth reserve`.
#pragma once

#include "base/result.h"
#include "queue/daemon/server.h"
#include "queue/daemon/state.h"
#include "queue/protocol.h"

namespace berth::queue {

// A commit must follow these two.
Result<Reservations> reserve(State& state, const Caller& caller, const Reserve& call);
Result<Reservations> cancel_reservation(State& state, const Caller& caller, const CancelReservation& call);

Result<Reservations> report(State& state, const Caller& caller, const ListReservations& call);

}  // namespace berth::queue
