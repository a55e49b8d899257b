#include "health/drains.h"

#include <unistd.h>

#include <algorithm>

#include "sys/files.h"

namespace berth::health {
namespace {

// Older drivers' names for MIG instances have slashes.
std::string drain_file(const std::string& folder, std::string uuid) {
  std::ranges::replace(uuid, '/', '+');
  return fmt::format("{}/{}", drains_folder(folder), uuid);
}

}  // namespace

std::string drains_folder(const std::string& folder) { return folder + "/drained"; }

Drains read_drains(const std::string& folder) {
  Drains drains;
  for (std::string uuid : sys::list_folder(drains_folder(folder))) {
    if (contains(uuid, ".")) continue;  // It is being written.
    const std::string line = sys::read_value(drain_file(folder, uuid));
    const auto [time, rest] = cut(line, ' ');
    const auto [user, reason] = cut(rest, ' ');
    std::ranges::replace(uuid, '+', '/');
    drains[uuid] = {.time = Time(Seconds(to_number<std::uint32_t>(time).value_or(0))),
                    .user = std::string(user == "-" ? "" : user),
                    .reason = std::string(reason)};
  }
  return drains;
}

Result<> put_drain(const std::string& folder, const std::string& uuid, const Drain& drain) {
  if (uuid.empty() || uuid.size() > 100 || contains(uuid, "."))
    return bad_input("{} is not a card's UUID", quote(uuid));
  TRY(sys::make_folders(drains_folder(folder), 0755));
  const std::string line = fmt::format("{} {} {}", drain.time.time_since_epoch().count(),
                                       drain.user.empty() ? "-" : drain.user, drain.reason);
  TRY(sys::replace_file(drain_file(folder, uuid), shorten(printable(line), 1000) + "\n", 0644));
  // A card that brings its machine down must still be drained afterwards.
  sys::sync_folder(drains_folder(folder));
  return {};
}

Result<> remove_drain(const std::string& folder, const std::string& uuid) {
  const std::string path = drain_file(folder, uuid);
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) return os_error(errno, "delete", path);
  return {};
}

const Drain* drain_of(const Drains& drains, const Gpu& card) {
  auto found = drains.find(card.parent);
  if (found == drains.end()) found = drains.find(card.uuid);
  return found == drains.end() ? nullptr : &found->second;
}

std::string fault_among(const Drains& drains, const std::vector<Gpu>& cards) {
  for (const Gpu& card : cards) {
    const Drain* const drain = drain_of(drains, card);
    if (drain != nullptr && drain->user.empty()) return fmt::format("{} {}", name_cards({card}), drain->reason);
  }
  return "";
}

void apply_drains(const Drains& drains, Gpu& card) {
  if (card.usable() && drain_of(drains, card) != nullptr) card.health = GpuHealth::kDrained;
}

void apply_drains(const Drains& drains, GpuStatus& status) {
  const Drain* const drain = drain_of(drains, status.gpu);
  if (drain == nullptr) return;
  apply_drains(drains, status.gpu);
  status.is_drained_by_fault = drain->user.empty();
  status.drain_reason =
      fmt::format("{} ({}{})", drain->reason, drain->user.empty() ? "" : drain->user + ", ", format_local(drain->time));
}

}  // namespace berth::health
