#include "engines/slurm/hooks/node_health.h"

#include "engines/slurm/commands.h"
#include "node/watch.h"
#include "sys/environment.h"
#include "sys/host.h"
#include "sys/terminal.h"

namespace berth::engines::slurm {
namespace {

constexpr std::string_view kOwnReason = "berth:";

// Empty unless it is drained or down.
Result<std::string> reason_of_node(const std::string& node) {
  return std::string(line_value(TRY(ask({"scontrol", "show", "node", node})), "Reason"));
}

// False if it was out of service already.
Result<bool> drain_node(const std::string& node, const std::string& reason) {
  if (!TRY(reason_of_node(node)).empty()) return false;
  TRY(ask({"scontrol", "update", "NodeName=" + node, "State=DRAIN",
           fmt::format("Reason={} {}", kOwnReason, shorten(printable(reason), 300))}));
  return true;
}

}  // namespace

Result<std::string> health_check(const queue::Home& home) {
  const std::vector<Gpu> cards = TRY(node::look_at_node(home));
  // `sync` leaves these too, also from before a site asked for this check.
  const health::Drains drains = health::read_drains(home.health_folder());
  Strings reasons;
  for (const Gpu& card : cards) {
    const health::Drain* const drain = health::drain_of(drains, card);
    const std::string name = card.uuid.empty() ? card.pci : short_uuid(card.uuid);
    if (drain != nullptr && sys::now() - drain->time < std::chrono::days(1)) {
      reasons.push_back(fmt::format("{} {}", name, drain->reason));
    } else if (card.health == GpuHealth::kLost) {
      reasons.push_back(name + " is lost");
    }
  }
  const std::string node = sys::variable("SLURMD_NODENAME");
  if (!reasons.empty()) TRY(drain_node(node.empty() ? sys::host_name() : node, join(reasons, "; ")));
  // From here on Slurm keeps the state, so that `scontrol update State=RESUME` is all that a repair needs.
  for (const Gpu& card : cards) {
    if (drains.contains(card.uuid)) TRY(health::remove_drain(home.health_folder(), card.uuid));
  }
  return "";
}

Result<> set_node_service(const Gpu& card, const std::optional<std::string>& reason) {
  if (reason) {
    const bool drained = TRY(drain_node(card.host, fmt::format("{} {}", name_cards({card}), *reason)));
    sys::tell(fmt::format(fmt::runtime(drained ? "Slurm cannot do without one card, so all of {} is drained"
                                               : "{} was out of service already, and keeps its reason"),
                          card.host));
    return {};
  }
  const std::string said = TRY(reason_of_node(card.host));
  if (said.empty()) return {};
  if (!said.starts_with(kOwnReason))
    return fail("{} is out of service for another reason: {}", card.host, said)
        .help(fmt::format("`scontrol update NodeName={} State=RESUME` brings it back", card.host));
  TRY(ask({"scontrol", "update", "NodeName=" + card.host, "State=RESUME"}));
  return {};
}

}  // namespace berth::engines::slurm
