#pragma once

#include <sys/types.h>

#include <vector>

#include "base/result.h"
#include "sys/fd.h"

namespace berth::isolate {

// Attaches to a v2 cgroup a BPF program that denies these character devices. No cgroup below can loosen it.
Result<> deny_devices(const sys::Fd& cgroup, const std::vector<dev_t>& devices);

}  // namespace berth::isolate
