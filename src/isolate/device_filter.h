#pragma once

#include <sys/types.h>

#include <vector>

#include "base/result.h"
#include "sys/fd.h"

namespace berth::isolate {

// Attaches to a v2 cgroup a BPF program that denies these character devices. No cgroup below can loosen it.
Result<> deny_devices(const sys::Fd& cgroup, const std::vector<dev_t>& devices);

// Root and the system's own accounts, such as the display manager's, are below this.
constexpr uid_t kFirstOrdinaryUser = 1000;

// The same, but only to ordinary users, and only for as long as the returned descriptor is open. It needs Linux 5.7.
Result<sys::Fd> deny_devices_to_users(const sys::Fd& cgroup, const std::vector<dev_t>& devices);

}  // namespace berth::isolate
