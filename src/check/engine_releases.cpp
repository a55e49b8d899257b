#include "check/engine_releases.h"

#include "base/text.h"
#include "sys/capture.h"

namespace berth::check {
namespace {

constexpr formats::slurm::Release kNewestKnownSlurm = 2605;
constexpr std::pair<std::uint32_t, std::uint32_t> kNewestKnownOcs = {9, 1};
constexpr std::pair<std::uint32_t, std::uint32_t> kNewestKnownSge = {8, 1};

Error warning_of_unknown(std::string message) {
  return {.message = std::move(message) + ", so it may record or confine jobs wrongly",
          .help = "look for a newer berth, and run `berth doctor --prove` before you rely on this one"};
}

}  // namespace

bool GridEngineRelease::is_open_cluster_scheduler() const { return is_among(cut(name, ' ').first, "OCS GCS"); }

std::optional<GridEngineRelease> parse_grid_engine_release(std::string_view line) {
  const std::vector<std::string_view> parts = words(line);
  if (parts.size() < 2) return std::nullopt;
  const auto [before_dot, after_dot] = cut(parts[1], '.');
  const auto first = to_number<std::uint32_t>(before_dot);
  const auto second = to_number<std::uint32_t>(leading_digits(after_dot));
  if (!first || !second) return std::nullopt;
  return GridEngineRelease{.name = fmt::format("{} {}", parts[0], parts[1]),
                           .number = {*first, *second},
                           .patch = to_number<std::uint32_t>(leading_digits(cut(after_dot, '.').second)).value_or(0)};
}

std::optional<GridEngineRelease> installed_grid_engine() {
  const Result<sys::Captured> help = sys::capture({"qconf", "-help"}, Seconds(30), {});
  return help ? parse_grid_engine_release(cut(help->output, '\n').first) : std::nullopt;
}

std::optional<Error> release_warning(formats::slurm::Release release) {
  if (release <= kNewestKnownSlurm) return std::nullopt;
  return warning_of_unknown(fmt::format("this is Slurm {}, and the newest that berth knows is {}",
                                        formats::slurm::format_release(release),
                                        formats::slurm::format_release(kNewestKnownSlurm)));
}

std::optional<Error> release_warning(const GridEngineRelease& release) {
  const bool is_ocs = release.is_open_cluster_scheduler();
  if (release.number <= (is_ocs ? kNewestKnownOcs : kNewestKnownSge) && !release.name.starts_with("UGE"))
    return std::nullopt;
  // Open Grid Scheduler, a fork of 6.2, is numbered by the year.
  if (release.name.starts_with("OGS")) return std::nullopt;
  return warning_of_unknown(fmt::format("this is {}, and berth knows SGE up to {}.{} and OCS up to {}.{}", release.name,
                                        kNewestKnownSge.first, kNewestKnownSge.second, kNewestKnownOcs.first,
                                        kNewestKnownOcs.second));
}

}  // namespace berth::check
