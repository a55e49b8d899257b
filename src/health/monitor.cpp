#include "health/monitor.h"

#include <fcntl.h>

#include <algorithm>
#include <ctime>

#include "health/fault_index.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/locks.h"

namespace berth::health {
namespace {

struct SeenCard {
  Gpu card;
  Wear wear;
  BERTH_FIELDS(card, wear)
};

struct Seen {
  std::string boot;
  Time first_look;
  Time last_look;
  std::uint64_t next_sequence = 0;
  std::vector<SeenCard> cards;
  std::vector<Fault> latest;  // Of each sort, on each card.
  BERTH_FIELDS(boot, first_look, last_look, next_sequence, cards, latest)
};

// The log's clock is not steered by NTP either.
Seconds raw_uptime() {
  timespec time{};
  return Seconds(::clock_gettime(CLOCK_MONOTONIC_RAW, &time) == 0 ? time.tv_sec : 0);
}

void keep_known(Wear& known, const Wear& fresh) {
  for (const auto counter :
       {&Wear::corrected, &Wear::uncorrected, &Wear::remapped, &Wear::remap_pending, &Wear::remap_failed}) {
    if (fresh.*counter) known.*counter = fresh.*counter;
  }
}

// What has changed for the worse between two looks at a card. Its counters may be unknown in either.
std::vector<Fault> faults_between(const Wear& before, const Wear& after) {
  std::vector<Fault> faults;
  const auto compare = [&](std::optional<std::uint64_t> Wear::* counter, const char* kind, Cause cause) {
    if ((before.*counter) && after.*counter > before.*counter)
      faults.push_back({.kind = kind,
                        .cause = cause,
                        .detail = fmt::format("the count rose from {} to {}", (before.*counter).value_or(0),
                                              (after.*counter).value_or(0))});
  };
  compare(&Wear::uncorrected, "ecc-uncorrected", Cause::kHardware);
  compare(&Wear::corrected, "ecc-corrected", Cause::kWear);
  compare(&Wear::remapped, "remap", Cause::kWear);
  compare(&Wear::remap_pending, "remap-pending", Cause::kWear);
  compare(&Wear::remap_failed, "remap-failed", Cause::kHardware);
  return faults;
}

// A card that is lost may no longer give its UUID, or even its address.
bool is_what_was(const Gpu& now, const Gpu& before) {
  if (!now.uuid.empty()) return now.uuid == before.uuid;
  return now.pci.empty() ? now.index == before.index : now.pci == before.pci;
}

// Also brings `seen` up to date.
std::vector<Fault> changes_since(Seen& seen, const std::vector<Gpu>& cards, const std::map<std::string, GpuUse>& use) {
  std::vector<Fault> faults;
  const auto add = [&](const Gpu& card, Fault fault) {
    std::tie(fault.uuid, fault.pci) = std::tie(card.uuid, card.pci);
    faults.push_back(std::move(fault));
  };
  std::erase_if(seen.cards, [&](SeenCard& before) {
    const auto now = std::ranges::find_if(cards, [&](const Gpu& card) { return is_what_was(card, before.card); });
    const bool worked = before.card.health != GpuHealth::kLost;
    // An administrator may have taken it away on purpose.
    if (now == cards.end() && worked) add(before.card, {.kind = "vanished", .cause = Cause::kUnclear});
    if (now == cards.end()) return true;
    if (now->health == GpuHealth::kLost && worked) add(before.card, {.kind = "lost", .cause = Cause::kHardware});
    if (now->usable() || now->health == GpuHealth::kLost) before.card.health = now->health;
    return false;
  });
  for (const Gpu& card : cards) {
    if (card.uuid.empty() || !card.parent.empty()) continue;
    auto known = std::ranges::find_if(seen.cards, [&](const SeenCard& each) { return each.card.uuid == card.uuid; });
    if (known == seen.cards.end()) known = seen.cards.insert(known, {.card = card});
    const auto found = use.find(card.uuid);
    if (found == use.end()) continue;
    for (Fault& fault : faults_between(known->wear, found->second.wear)) add(card, std::move(fault));
    keep_known(known->wear, found->second.wear);
  }
  return faults;
}

// Also remembers it. Corrected errors can come all the time, and are worth one record an hour.
bool is_news(const Fault& fault, Seen& seen) {
  const auto before = std::ranges::find_if(seen.latest, [&](const Fault& each) { return each.is_like(fault); });
  if (before == seen.latest.end()) {
    seen.latest.push_back(fault);
    return true;
  }
  const Seconds quiet = fault.kind == "ecc-corrected" ? Seconds(3600) : kFaultEchoes;
  const bool clock_went_back = before->time > sys::now() + kFaultEchoes;
  if (fault.time <= before->time + quiet && fault.cause <= before->cause && !clock_went_back) return false;
  if (fault.time + quiet < before->time && !clock_went_back) return false;
  *before = fault;
  return true;
}

// Those that no earlier look has had, with their host, time and card.
std::vector<Fault> placed(const std::vector<formats::LoggedFault>& heard, Seen& seen) {
  std::vector<Fault> faults;
  for (const formats::LoggedFault& logged : heard) {
    Fault fault = logged.fault;
    if (!fault.host.empty() && fault.host != sys::host_name()) continue;
    if (logged.sequence) {
      if (*logged.sequence < seen.next_sequence) continue;
      seen.next_sequence = *logged.sequence + 1;
      // Over months, the log's clock drifts by minutes.
      fault.since = fault.time = std::min(sys::now(), std::max(fault.time, seen.last_look));
    }
    const auto card =
        std::ranges::find_if(seen.cards, [&](const SeenCard& each) { return each.card.pci == fault.pci; });
    if (fault.uuid.empty() && card != seen.cards.end() && fault.time >= sys::now() - raw_uptime() - kFaultEchoes)
      fault.uuid = card->card.uuid;
    faults.push_back(std::move(fault));
  }
  return faults;
}

// A contained memory error also raises the count of uncorrected ones, which is then no reason to drain the card. An
// error that was not contained has an Xid of its own, which is.
void excuse_contained_errors(std::vector<Fault>& fresh, const std::vector<Fault>& earlier) {
  for (Fault& fault : fresh) {
    const auto explains_it = [&](const Fault& other) {
      return other.is_contained() && other.pci == fault.pci &&
             std::chrono::abs(fault.time - other.time) <= kLongestDoubt;
    };
    if (fault.kind == "ecc-uncorrected" &&
        (std::ranges::any_of(fresh, explains_it) || std::ranges::any_of(earlier, explains_it)))
      fault.cause = Cause::kWear;
  }
}

std::string host_stem(const std::string& folder) { return fmt::format("{}/{}", folder, sys::host_name()); }

}  // namespace

std::string contained_fault_among(const std::string& folder, const std::vector<Gpu>& cards, Time since) {
  const Seen seen = decode<Seen>(sys::read_file(host_stem(folder) + ".seen").value_or("")).value_or(Seen());
  for (const Fault& fault : seen.latest) {
    if (!fault.is_contained() || fault.time < since) continue;
    for (const Gpu& card : cards) {
      if (fault.is_of(card)) return fmt::format("{} {}: {}", name_cards({card}), what_happened(fault), label_of(fault));
    }
  }
  return "";
}

bool Monitor::collect_from_log(LogAge age) {
  const bool is_fresh = age == LogAge::kJustWritten;
  const Time now = sys::now();
  for (formats::LoggedFault& logged : log_.take()) {
    if (!logged.has_time && !is_fresh && !logged.uptime) continue;
    if (!logged.has_time)
      logged.fault.since = logged.fault.time = is_fresh ? now : now - raw_uptime() + logged.uptime.value_or(Seconds());
    collected_.push_back(std::move(logged));
  }
  return !collected_.empty();
}

void Monitor::collect(std::vector<Fault> faults) {
  for (Fault& fault : faults) collected_.push_back({.fault = std::move(fault), .has_time = true});
}

Result<std::vector<Fault>> Monitor::record(const std::vector<Gpu>& cards, const std::map<std::string, GpuUse>& use) {
  // What the log has from before anybody looked has probably been seen to.
  constexpr Seconds kStillFresh{600};
  const std::string stem = host_stem(folder_);
  const Result<sys::Fd> turn =
      sys::make_folders(folder_, 0755).and_then([&] { return sys::lock_file(stem + ".lock", Seconds(1)); });
  const std::string stored = sys::read_file(stem + ".seen").value_or("");
  const Time now = sys::now();
  Seen seen = decode<Seen>(stored).value_or(Seen());
  if (seen.boot != sys::boot_id())
    seen = {.boot = sys::boot_id(),
            .first_look = seen.boot.empty() ? now : now - raw_uptime(),
            .latest = std::move(seen.latest)};

  std::vector<Fault> found = changes_since(seen, cards, use);
  for (Fault& fault : found)
    std::tie(fault.time, fault.since) =
        std::pair(now, std::clamp(std::max(looked_, seen.last_look), now - kLongestDoubt, now));
  std::vector<Fault> fresh = placed(collected_, seen);
  append(fresh, std::move(found));
  for (Fault& fault : fresh) fault.host = sys::host_name();
  fresh = without_echoes(std::move(fresh));
  excuse_contained_errors(fresh, seen.latest);
  std::erase_if(fresh, [&](const Fault& fault) { return !is_news(fault, seen); });

  const Drains drained = fresh.empty() ? Drains() : drains();
  for (const Fault& fault : fresh) {
    const bool is_out = drained.contains(fault.uuid) && drained.at(fault.uuid).user.empty();
    if (fault.cause == Cause::kHardware && !fault.uuid.empty() && fault.time >= seen.first_look - kStillFresh &&
        !is_out)
      unwritten_.try_emplace(fault.uuid, Drain{.time = fault.time,
                                               .reason = fmt::format("{}: {}", what_happened(fault), label_of(fault))});
  }
  if (!turn) return Failure(turn.error());
  for (const auto& [uuid, drain] : unwritten_) TRY(put_drain(folder_, uuid, drain));
  unwritten_.clear();
  TRY(spool_.put(fresh));

  if (std::chrono::abs(now - seen.last_look) >= Seconds(30)) seen.last_look = now;
  if (const std::string bytes = encode(seen); bytes != stored) TRY(sys::replace_file(stem + ".seen", bytes, 0644));
  collected_.clear();
  looked_ = now;
  return fresh;
}

Drains Monitor::drains() const {
  Drains all = unwritten_;
  all.merge(read_drains(folder_));
  return all;
}

Result<> Monitor::resume(const std::string& uuid) {
  unwritten_.erase(uuid);
  return remove_drain(folder_, uuid);
}

}  // namespace berth::health
