#include "engines/sge/claims.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "gpu/card_lock.h"
#include "gpu/machine.h"
#include "gpu/outsiders.h"
#include "health/readings.h"
#include "history/spool.h"
#include "node/hook_log.h"
#include "setup/paths.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/locks.h"
#include "sys/users.h"
#include "sys/waiting.h"
#include "sys/worker.h"

namespace berth::engines::sge {
namespace {

std::string claim_file(std::string_view name, std::string_view kind) {
  return fmt::format("{}/{}.{}", kClaimsFolder, name, kind);
}

// A MIG instance has another name while NVML does not answer, so one that is not found may be any of its card's.
bool may_be_same(const Gpu& held, const Gpu& card, const std::vector<Gpu>& all) {
  return overlaps(held, card) ||
         (held.is_mig_instance() && held.parent == card.parent && std::ranges::count(all, held.uuid, &Gpu::uuid) == 0);
}

}  // namespace

Result<Claims> Claims::lock(Millis patience) {
  TRY(sys::make_folders(kClaimsFolder, 0755));
  return Claims(TRY(sys::lock_file(claim_file("host", "lock"), patience)));
}

std::vector<Claim> Claims::peek() {
  std::vector<Claim> claims;
  for (const std::string& name : sys::list_folder(kClaimsFolder)) {
    if (!name.ends_with(".claim")) continue;
    if (std::optional<Claim> claim = decode<Claim>(sys::read_file(sys::resolve_path(kClaimsFolder, name)).value_or("")))
      claims.push_back(*std::move(claim));
  }
  return claims;
}

std::vector<Record> Claims::sweep() {
  std::vector<Record> ended;
  for (Claim claim : std::vector(claims_)) {
    if (sys::is_running(claim.wrapper) || !empty_out(claim.cgroup, Millis(200)) || !drop(claim)) continue;
    claim.record.ended = sys::now();
    claim.record.outcome = {.state = JobState::kLost,
                            .reason = "its wrapper was killed, so berth ended what was left of it"};
    ended.push_back(std::move(claim.record));
  }
  return ended;
}

Result<> Claims::add(const Claim& claim, const Strings& variables) {
  TRY(sys::replace_file(claim_file(claim.name, "claim"), encode(claim), 0644));
  claims_.push_back(claim);
  std::string profile;
  for (const std::string& variable : variables)
    profile += fmt::format("export {}={}\n", cut(variable, '=').first, setup::shell_word(cut(variable, '=').second));
  return sys::replace_file(claim_file(claim.name, "sh"), profile, 0644);
}

void Claims::update_record(const Record& record) {
  for (Claim& claim : claims_) {
    if (claim.record.key() != record.key()) continue;
    claim.record = record;
    static_cast<void>(sys::replace_file(claim_file(claim.name, "claim"), encode(claim), 0644));
  }
}

Record Claims::record_of(const Claim& claim) const {
  const auto stored = std::ranges::find(claims_, claim.name, &Claim::name);
  return stored != claims_.end() && stored->record.isolation == "none" ? stored->record : claim.record;
}

bool Claims::drop(const Claim& claim) {
  for (const std::string_view kind : {"sh", "claim"}) ::unlink(claim_file(claim.name, kind).c_str());
  std::erase_if(claims_, [&](const Claim& each) { return each.name == claim.name; });
  const auto shares_record = [&](const Claim& each) { return each.record.key() == claim.record.key(); };
  return !claim.is_task || (!claim.has_master && std::ranges::none_of(claims_, shares_record));
}

bool empty_out(const isolate::Cgroup& cgroup, Millis patience) {
  const sys::Instant deadline = sys::deadline_in(patience);
  for (Millis delay{1}; !cgroup.remove(); delay = std::min<Millis>(2 * delay, Millis(100))) {
    if (sys::steady_now() > deadline) return false;
    cgroup.kill();
    sys::sleep_for(delay);
  }
  return true;
}

std::vector<GpuStatus> card_states(const queue::Home& home, const gpu::NvmlReport& nvml,
                                   const std::vector<Claim>& claims, Bytes idle_memory) {
  const health::Drains drains = health::read_drains(home.health_folder());
  std::vector<GpuStatus> cards;
  gpu::Inventory inventory = gpu::survey(nvml, sys::host_name());
  // A request says only how many, so a host offers one make, and a job gets a MIG instance only when no card is left.
  std::erase_if(inventory.cards, [](const Gpu& card) {
    return card.health == GpuHealth::kSplit ||
           (card.make == Make::kAmd && (card.is_unusual || card.is_beside_discrete));
  });
  std::ranges::stable_sort(inventory.cards, {}, &Gpu::is_mig_instance);
  for (const Gpu& card : inventory.cards) {
    GpuStatus& status = cards.emplace_back(GpuStatus{.gpu = card});
    for (const Claim& claim : claims) {
      if (std::ranges::any_of(claim.record.gpus,
                              [&](const Gpu& held) { return may_be_same(held, card, inventory.cards); }))
        std::tie(status.job, status.user) = std::tie(claim.record.job, claim.record.user);
    }
    health::apply_drains(drains, status);
    if (!status.job.empty() || !status.gpu.usable()) continue;
    if (const std::optional<gpu::LockHolder> holder = gpu::find_holder(gpu::lock_address(card, "")))
      status.user = sys::user_name(holder->uid);
    status.outsiders = gpu::outsiders_in(inventory.use, card, idle_memory);
  }
  return cards;
}

void spool_record(const queue::Home& home, const Record& record) {
  const Result<std::string> done = sys::within(Seconds(5), [&]() -> Result<std::string> {
    const history::Spool spool(home.spool_folder());
    Record metered = record;
    if (record.ended) metered.usage = health::usage_of(home.health_folder(), record);
    TRY(spool.put(metered));
    for (const history::Spooled& open : spool.open_records(record.job, record.host)) {
      if (record.ended && open.record.key() == record.key()) TRY(history::Spool::remove(open.path));
    }
    return "";
  });
  if (!done) node::log_hook_failure(fmt::format("job {} was not recorded: {}", record.job, done.error().message));
}

}  // namespace berth::engines::sge
