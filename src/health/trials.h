#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "model/gpu.h"
#include "model/record.h"

namespace berth::health {

// History, cut down to what says something about cards: jobs that completed or failed, in groups of the same work.

struct Trial {
  std::uint32_t group = 0;
  bool failed = false;
  // It follows two failures of the same work on the same cards, and so says little that they did not.
  bool is_retry = false;
};

// A card or a host, with its jobs in the order of time.
struct Unit {
  Gpu card;  // Where it was last. For a host, only `host` is set.
  bool is_host = false;
  std::vector<std::uint32_t> jobs;
  std::vector<std::uint32_t> related;  // A card's hosts, or a host's cards.
};

struct Trials {
  std::vector<Trial> jobs;
  std::vector<Unit> units;
  std::vector<std::uint32_t> user_of_group;
  Strings users;
};

// Takes records in the order of time. A job on several nodes counts once.
class TrialLog {
 public:
  // Left out are jobs without cards, and those that were stopped, ran out of time or of the host's memory, or whose end
  // is not known. One that was requeued for a hardware fault has failed.
  void add(const Record& record, bool had_hardware_fault);

  Trials finish() &&;

 private:
  struct Run {
    std::uint32_t work = 0;  // A user and a name.
    std::uint32_t cards = 0;
    std::uint32_t first_card = 0;
    Time started;
    Time ended;
  };

  std::uint32_t unit_for(const std::string& key, bool is_host);
  // Also notes where the card is now.
  std::uint32_t unit_for_card(const Gpu& card, const std::string& place, std::uint32_t host);
  void add_trial(const Record& record, bool failed);
  std::uint32_t job_for(const Record& record, bool failed);
  void mark_retries();

  Trials trials_;
  std::vector<Run> runs_;
  std::unordered_map<std::string, std::uint32_t> units_;
  std::unordered_map<std::string, std::uint32_t> names_;                                 // "user\nname"
  std::unordered_map<std::uint64_t, std::pair<std::uint32_t, std::uint64_t>> attempts_;  // The job, and its first host.
  std::size_t most_attempts_ = 1024;
  std::string key_;
};

}  // namespace berth::health
