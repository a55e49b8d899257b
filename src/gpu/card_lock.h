// Host-wide locks by UUID, so that two queues on one machine never book the same card.
//
// A lock is a listening abstract socket. Unlike a lock file it needs no folder that every user can write and nothing
// cleans, it goes away with its last holder, it tells who took it, and a connection to it wakes when it is released.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/result.h"
#include "model/gpu.h"
#include "sys/fd.h"

namespace berth::gpu {

// A simulated card's lock is private to `home`.
std::string lock_address(const Gpu& card, const std::string& home);

// Fails with EADDRINUSE while somebody holds it.
Result<sys::Fd> take_lock(const std::string& address);

struct LockHolder {
  uid_t uid = 0;
  sys::Fd released;  // Becomes readable when the lock is given up.
};
std::optional<LockHolder> find_holder(const std::string& address);

// Whether anyone has called find_holder since this lock was taken.
bool is_awaited(const sys::Fd& lock);

}  // namespace berth::gpu
