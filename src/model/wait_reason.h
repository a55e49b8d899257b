// Why a job waits in the local queue.
#pragma once

#include <cstdint>
#include <string_view>

namespace berth {

enum class WaitReason : std::uint8_t {
  kHeld,
  kDependency,
  kBeginTime,
  kArrayThrottle,
  kReconnecting,   // Its attached command has not connected again since the daemon restarted.
  kSystemFailure,  // Something, such as a full disk, keeps every job from starting.
  kCardsGone,      // The machine no longer has cards that could run it.
  kReserved,       // It would run into a reservation of the administrator's.
  kGpuLimit,
  kJobLimit,
  kResources,
  kPriority,
};

// Slurm's name for the reason, which is what users and the wire see.
std::string_view to_string(WaitReason reason);

// Plain words for one of Slurm's names of a reason. It is empty for a name that speaks for itself, or is unknown.
std::string_view reason_in_words(std::string_view name);

}  // namespace berth
