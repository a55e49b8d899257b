// Seeded histories of a site with 64 cards in 8 hosts, where the truth is known.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "model/record.h"

namespace berth {

struct Scenario {
  // How a broken sweep, which fails on whichever one card it is pinned to, is named.
  enum class Sweep : std::uint8_t { kNone, kOneName, kNumbered, kUnrelatedNames, kLikeGoodWork };

  std::string title;
  std::size_t bad_cards = 0;  // In one host.
  bool bad_host = false;
  double extra = 0.3;  // The part of their jobs that they fail.
  bool card_moves = false;
  bool wide_jobs = false;
  bool favourite_hosts = true;
  bool every_name_differs = false;
  Sweep sweep = Sweep::kOneName;
};

class SimulatedSite {
 public:
  static constexpr std::size_t kHosts = 8;
  static constexpr std::size_t kPerHost = 8;
  static constexpr std::size_t kUsers = 12;

  SimulatedSite(Scenario scenario, std::uint64_t seed) : scenario_(std::move(scenario)), random_(seed) {
    std::iota(card_in_.begin(), card_in_.end(), 0);
    for (std::size_t user = 0; user < kUsers; ++user) {
      // A few users run most jobs, and some work fails half the time wherever it runs.
      for (std::size_t names = 1 + below(6); names > 0; --names) {
        const double risk = chance();
        works_.push_back({.user = user,
                          .name = "work-" + word(),
                          .failure_rate = 0.01 + (0.5 * risk * risk * risk),
                          .width = width()});
        shares_.push_back((0.2 + chance()) / static_cast<double>(user + 2));
      }
      favourite_.at(user) = below(kHosts);
    }
  }

  [[nodiscard]] bool is_bad_card(const std::string& uuid) const {
    for (std::size_t i = 0; i < scenario_.bad_cards; ++i) {
      if (uuid == uuid_of((bad_host_ * kPerHost) + ((first_bad_ + i) % kPerHost))) return true;
    }
    return false;
  }
  [[nodiscard]] bool is_bad_host(const std::string& host) const {
    return scenario_.bad_host && host == host_of(bad_host_);
  }

  std::vector<Record> history(std::size_t count) {
    std::discrete_distribution<std::size_t> pick(shares_.begin(), shares_.end());
    const std::size_t pinned_to = below(card_in_.size());
    const Work owner = works_[pick(random_)];
    const double sweep_share = scenario_.sweep == Scenario::Sweep::kNone ? 0 : 0.002 + (0.04 * chance());
    std::vector<Record> records;
    for (std::size_t job = 0; job < count; ++job) {
      const std::size_t bad_slot = (bad_host_ * kPerHost) + first_bad_;
      if (scenario_.card_moves && job == count / 2)
        std::swap(card_in_.at(bad_slot), card_in_.at((bad_slot + (3 * kPerHost)) % card_in_.size()));
      if (chance() < sweep_share) {
        records.push_back(
            run({.user = owner.user, .name = sweep_name(owner, job), .failure_rate = 0.95}, {pinned_to}, job));
        continue;
      }
      Work work = works_[pick(random_)];
      if (scenario_.every_name_differs) work.name = word();
      records.push_back(run(work, place(work), job));
    }
    return records;
  }

 private:
  struct Work {
    std::size_t user = 0;
    std::string name;
    double failure_rate = 0;
    std::size_t width = 1;
  };

  static std::string uuid_of(std::size_t card) { return fmt::format("GPU-{:08x}", card); }
  static std::string host_of(std::size_t host) { return fmt::format("n{}", host); }

  double chance() { return std::generate_canonical<double, 53>(random_); }
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::size_t width() { return chance() < (scenario_.wide_jobs ? 0.2 : 0.7) ? 1 : std::size_t{2} << below(3); }

  std::string word() {
    std::string letters(8, 'a');
    for (char& letter : letters) letter = static_cast<char>('a' + below(26));
    return letters;
  }

  std::string sweep_name(const Work& owner, std::size_t job) {
    if (scenario_.sweep == Scenario::Sweep::kNumbered) return fmt::format("sweep-{}", job);
    if (scenario_.sweep == Scenario::Sweep::kUnrelatedNames) return word();
    return scenario_.sweep == Scenario::Sweep::kLikeGoodWork ? owner.name : "sweep";
  }

  // Schedulers keep most wide jobs on neighbouring cards.
  std::vector<std::size_t> place(const Work& work) {
    const std::size_t host =
        scenario_.favourite_hosts && work.user % 2 == 0 && chance() < 0.8 ? favourite_.at(work.user) : below(kHosts);
    std::vector<std::size_t> slots(kPerHost);
    std::iota(slots.begin(), slots.end(), host * kPerHost);
    std::ranges::rotate(slots, slots.begin() + static_cast<std::ptrdiff_t>(below(kPerHost / work.width) * work.width));
    if (chance() < 0.3) std::ranges::shuffle(slots, random_);
    slots.resize(work.width);
    return slots;
  }

  Record run(const Work& work, const std::vector<std::size_t>& slots, std::size_t job) {
    const Time start(Seconds(1'770'000'000 + (400 * static_cast<std::int64_t>(job))));
    Record record{.engine = "slurm",
                  .job = std::to_string(job + 1),
                  .host = host_of(slots[0] / kPerHost),
                  .user = fmt::format("user{}", work.user),
                  .name = work.name,
                  .started = start,
                  .ended = start + Seconds(60 + below(7200))};
    bool fails = chance() < work.failure_rate || (is_bad_host(record.host) && chance() < scenario_.extra);
    for (const std::size_t slot : slots) {
      record.gpus.push_back({.uuid = uuid_of(card_in_.at(slot)), .index = slot % kPerHost, .host = record.host});
      fails = fails || (is_bad_card(record.gpus.back().uuid) && chance() < scenario_.extra);
    }
    record.outcome.state = fails ? JobState::kFailed : JobState::kCompleted;
    // The first host is slow, which is no fault.
    if (chance() < (slots[0] < kPerHost ? 0.2 : 0.03)) record.outcome.state = JobState::kTimeout;
    if (chance() < 0.06) record.outcome.state = JobState::kCancelled;
    return record;
  }

  Scenario scenario_;
  std::mt19937_64 random_;
  std::size_t bad_host_ = below(kHosts);
  std::size_t first_bad_ = below(kPerHost);
  std::array<std::size_t, kHosts * kPerHost> card_in_{};  // By slot.
  std::array<std::size_t, kUsers> favourite_{};
  std::vector<Work> works_;
  std::vector<double> shares_;
};

}  // namespace berth
