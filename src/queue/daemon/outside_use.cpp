#include "queue/daemon/outside_use.h"

#include <algorithm>
#include <optional>

#include "sys/files.h"

namespace berth::queue {
namespace {

// A stretch is stored when it ends, so this is the most that a crash can lose.
constexpr Seconds kLongestStretch = std::chrono::hours(1);
constexpr std::size_t kMostRemembered = 200;

}  // namespace

std::vector<Record> OutsideUse::see(const Gpu& card, const std::vector<Outsider>& outsiders) {
  const Time now = clock_.now();
  std::map<std::string, std::optional<Bytes>> held;
  for (const Outsider& each : outsiders) {
    // A process that cannot be seen from here has no owner to account it to.
    const auto status = sys::status_of(fmt::format("/proc/{}", each.pid));
    if (!status || each.user.empty()) continue;
    std::optional<Bytes>& memory = held[each.user];
    if (each.memory) memory = memory.value_or(0) + *each.memory;
    const auto [at, is_new] = open_.try_emplace({card.uuid, each.user});
    if (!is_new) continue;
    has_changed_ = true;
    at->second = {.record = {.engine = std::string(kOutsideEngine),
                             .cluster = ledger_.cluster(),
                             .job = fmt::format("{}@gpu{}", each.pid, card.index.value_or(0)),
                             .host = card.host,
                             .user = each.user,
                             .name = each.name,
                             .outcome = {.state = JobState::kRunning},
                             .started = now,
                             .gpus = {card}},
                  .uid = status->st_uid};
  }
  std::vector<Record> records;
  for (const auto& [user, memory] : held) {
    Stretch& stretch = open_.at({card.uuid, user});
    stretch.is_seen = true;
    stretch.last_seen = now;
    stretch.record.usage.peak_memory = std::max(stretch.record.usage.peak_memory, memory);
    records.push_back(stretch.record);
    if (now - stretch.record.moment() < kLongestStretch) continue;
    end(stretch);
    stretch.record.started = now;
  }
  return records;
}

void OutsideUse::end_unseen() {
  for (auto next = open_.begin(); next != open_.end();) {
    const auto at = next++;
    if (!std::exchange(at->second.is_seen, false)) end(std::move(open_.extract(at).mapped()));
  }
}

void OutsideUse::end_all() {
  for (auto& [key, stretch] : std::exchange(open_, {})) end(std::move(stretch));
}

void OutsideUse::end(Stretch stretch) {
  Record& record = stretch.record;
  record.outcome = {.state = JobState::kUnknown, .reason = "it ran outside the queue"};
  record.ended = std::max(stretch.last_seen, record.moment());
  store_.put_earlier_attempt({.uid = stretch.uid, .record = record});
  ledger_.charge(stretch.uid, record.moment(), *record.ended);
  has_changed_ = true;
  recent_.push_back(std::move(stretch));
  if (recent_.size() > kMostRemembered) recent_.pop_front();
}

std::vector<Record> OutsideUse::open_records() const {
  std::vector<Record> records;
  records.reserve(open_.size());
  for (const auto& [key, stretch] : open_) records.push_back(stretch.record);
  return records;
}

std::vector<Record> OutsideUse::seen_as_it_ended(const Record& job) const {
  constexpr Seconds kMoments{10};
  std::vector<Record> records;
  const auto add = [&](const Stretch& stretch) {
    const bool is_on_its_card = std::ranges::count(job.gpus, stretch.record.gpus.front().uuid, &Gpu::uuid) > 0;
    if (is_on_its_card && job.ended && stretch.record.moment() <= *job.ended + kMoments &&
        stretch.last_seen >= job.ended)
      records.push_back(stretch.record);
  };
  std::ranges::for_each(recent_, add);
  for (const auto& [key, stretch] : open_) add(stretch);
  return records;
}

std::string describe_outside_use(const Record& use) {
  const std::optional<Bytes>& peak = use.usage.peak_memory;
  return fmt::format(
      "{} ({}, pid {}), {}, {} {}", use.user, printable(use.name), cut(use.job, '@').first, kOutsideTheQueue,
      peak ? fmt::format("held up to {} of", format_size(*peak / kMiB * kMiB)) : "was on", name_cards(use.gpus));
}

}  // namespace berth::queue
