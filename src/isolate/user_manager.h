// A user's own systemd moves any of that user's processes out of their cgroup on request, and so out of confinement.
// `systemd-run --user --scope` asks it to, and so do rootless Podman and snaps, unbidden. The process keeps a
// CUDA_VISIBLE_DEVICES of "0,1", which then names other jobs' cards. So a confined job is kept from reaching it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

#include "base/result.h"

namespace berth::isolate {

enum class UserManager : std::uint8_t {
  kIrrelevant,  // The job is not confined, or the host does not run systemd.
  kHidden,
  kReachable,  // The job's cards must be named in a way that stays true outside its cgroup.
};

// A job whose user manager is hidden also gets this variable. Podman enters the mount namespace of the user's earlier
// containers, where the sockets are there, but it heeds the variable.
constexpr std::string_view kSessionBusVariable = "DBUS_SESSION_BUS_ADDRESS";
constexpr std::string_view kNoSessionBus = "disabled:";

// Gives the calling process, which must be root's, a mount namespace without the sockets of that user's manager, also
// if the user logs in later. Mounts outside /run are still shared with the host, in both directions.
Result<> hide_user_manager(uid_t user);

}  // namespace berth::isolate
