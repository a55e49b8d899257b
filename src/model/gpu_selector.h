#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "model/gpu.h"

namespace berth {

// A card as a user names it: a UUID or its prefix, a PCI address, /dev/nvidiaN, INDEX or HOST:INDEX.
struct GpuSelector {
  std::string uuid_prefix;  // In lower case.
  std::string pci;
  std::optional<std::uint32_t> minor;
  std::optional<std::uint32_t> index;
  std::string host;

  [[nodiscard]] bool matches(const Gpu& gpu) const;
  // Whether it names this MIG instance or partition itself, and not the card that that is a part of.
  [[nodiscard]] bool names_part(const Gpu& gpu) const;
};

Result<GpuSelector> parse_gpu_selector(std::string_view text);

}  // namespace berth
