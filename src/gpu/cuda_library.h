// Calling CUDA's driver API. Only a probe process may.
#pragma once

#include <dlfcn.h>

#include <fmt/core.h>

#include "base/result.h"

namespace berth::gpu {

class Cuda {
 public:
  explicit Cuda(void* library) : library_(library) {}

  [[nodiscard]] bool has(const char* name) const { return ::dlsym(library_, name) != nullptr; }

  // Names carry their suffixes: the bare symbols are older interfaces. An error's code is the CUresult.
  template <class... Args>
  Result<> call(const char* name, Args... args) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(library_, name));
    if (function == nullptr) return fail("libcuda.so.1 has no {}", name);
    const int code = function(args...);
    if (code == 0) return {};
    return Failure({.message = fmt::format("{} gave {} ({})", name, error_name(code), code), .code = code});
  }

 private:
  [[nodiscard]] const char* error_name(int code) const {
    const auto function = reinterpret_cast<int (*)(int, const char**)>(::dlsym(library_, "cuGetErrorName"));
    const char* name = nullptr;
    if (function != nullptr) function(code, &name);
    return name == nullptr ? "an error" : name;
  }

  void* library_;
};

}  // namespace berth::gpu
