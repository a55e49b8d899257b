// Which releases of the engines berth knows. docs/install.md says how each was tested.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"
#include "formats/slurm/keys.h"

namespace berth::check {

struct GridEngineRelease {
  std::string name;  // Such as "SGE 8.1.9" or "OCS 9.1.4".
  std::pair<std::uint32_t, std::uint32_t> number;
  std::uint32_t patch = 0;

  // Or Gridware Cluster Scheduler, which is built from it.
  [[nodiscard]] bool is_open_cluster_scheduler() const;
};

// From the first line of `qconf -help`.
std::optional<GridEngineRelease> parse_grid_engine_release(std::string_view line);
std::optional<GridEngineRelease> installed_grid_engine();

// A warning, if berth does not know that release.
std::optional<Error> release_warning(formats::slurm::Release release);
std::optional<Error> release_warning(const GridEngineRelease& release);

}  // namespace berth::check
