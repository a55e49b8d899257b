#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <string>

#include <fmt/core.h>

#include "base/result.h"
#include "base/text.h"

namespace berth::gpu {

// Calling NVML. Only the probe process may.

using NvmlDevice = void*;
constexpr const char* kNvmlLibrary = "libnvidia-ml.so.1";
constexpr int kNvmlSuccess = 0;

class Nvml {
 public:
  explicit Nvml(void* library) : library_(library) {}

  // Names carry their suffixes: the bare symbols are older interfaces.
  template <class... Args>
  int call(const char* name, Args... args) const {
    constexpr int kFunctionNotFound = 13;
    const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(library_, name));
    return function == nullptr ? kFunctionNotFound : function(args...);
  }

  [[nodiscard]] std::string explain(int code) const {
    const auto function = reinterpret_cast<const char* (*)(int)>(::dlsym(library_, "nvmlErrorString"));
    const char* const text = function == nullptr ? nullptr : function(code);
    return fmt::format("{} (error {})", text == nullptr ? "failure" : text, code);
  }

 private:
  void* library_;
};

struct NvmlPci {
  std::array<char, 16> legacy_bus_id;
  std::array<unsigned, 5> numbers;
  std::array<char, 32> bus_id;

  [[nodiscard]] std::string address() const { return {bus_id.begin(), std::ranges::find(bus_id, '\0')}; }
};

struct NvmlMemory {
  int code = kNvmlSuccess;
  unsigned long long total = 0;
  unsigned long long used = 0;

  [[nodiscard]] bool is_known() const { return code == kNvmlSuccess && total > 0; }
};

// Version 1 of the call counts what the driver reserves for itself as used. It is asked only if version 2 fails, which
// drivers before 510 do not have.
inline NvmlMemory ask_memory(const Nvml& nvml, NvmlDevice device) {
  struct Version2 {
    unsigned version;
    unsigned long long total;
    unsigned long long reserved;
    unsigned long long free;
    unsigned long long used;
  };
  struct Version1 {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used;
  };
  Version2 newer{.version = sizeof(Version2) | (2U << 24U)};
  if (nvml.call("nvmlDeviceGetMemoryInfo_v2", device, &newer) == kNvmlSuccess)
    return {.total = newer.total, .used = newer.used};
  Version1 older{};
  const int code = nvml.call("nvmlDeviceGetMemoryInfo", device, &older);
  return {.code = code, .total = older.total, .used = older.used};
}

}  // namespace berth::gpu
