#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "history/store.h"
#include "model/fault.h"
#include "model/record.h"

namespace berth::health {

// A fault that was found by looking is put down to a job that failed at most this long before.
constexpr Seconds kLongestDoubt{300};

// Joins jobs to their cards' faults.
class FaultIndex {
 public:
  explicit FaultIndex(std::vector<Fault> faults);

  // All that the jobs which ran in between can have had.
  static Result<FaultIndex> read(history::Store& store, std::optional<Time> since = std::nullopt,
                                 std::optional<Time> until = std::nullopt);

  [[nodiscard]] const std::vector<Fault>& all() const { return faults_; }

  // Those that came while the job had the card, or were found at the first look after it failed. The oldest is first.
  [[nodiscard]] std::vector<Fault> of(const Record& record) const;

 private:
  std::vector<Fault> faults_;
  // Positions in the order of time, under each card's UUID and under its host and address.
  std::map<std::string, std::vector<std::size_t>> by_card_;
};

// Fills in each record's `faults`.
Result<> add_faults(history::Store& store, std::span<Record> records);

// The jobs that a fault is put down to.
Result<std::vector<Record>> holders_of(history::Store& store, const Fault& fault);

}  // namespace berth::health
