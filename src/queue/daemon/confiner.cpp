#include "queue/daemon/confiner.h"

#include <algorithm>

#include "gpu/kernel.h"

namespace berth::queue {

Result<> Confiner::choose(bool cards_are_simulated) {
  if (cards_are_simulated) {
    confinement_ = {.why_none = "the cards are simulated"};
    return {};
  }
  isolate::Confinement found = TRY(
      isolate::find_confinement({settings_.isolation, settings_.cgroup, settings_.hide_user_manager}, cgroup_name_));
  TRY(isolate::leave_job_cgroups(found.top));
  confinement_ = std::move(found);
  return {};
}

Result<> Confiner::check_deniable(const std::vector<Gpu>& cards) {
  const auto has_no_node = [](const Gpu& card) { return card.usable() && gpu::devices_of(card).empty(); };
  if (!confinement_.top.confines() || std::ranges::none_of(cards, has_no_node)) return {};
  if (settings_.isolation != "auto") return fail("berth.toml demands isolation, but a card has no device node to deny");
  confinement_ = {.why_none = "a card has no device node to deny"};
  return {};
}

Result<> Confiner::renew() {
  if (!confinement_.has_lapsed()) return {};
  return choose(false);
}

}  // namespace berth::queue
