#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/result.h"
#include "history/store.h"
#include "model/fault.h"
#include "model/record.h"

namespace berth::history {

// Adds any number of records and faults to a store in batches, and counts what that changes.
class Intake {
 public:
  explicit Intake(Store& store) : store_(store) {}

  // The record's own faults are stored too, and are not counted.
  Result<> add(Record record);
  void add(Fault fault) { faults_.push_back(std::move(fault)); }
  // For records that the caller has found to be there already.
  void count_unchanged(std::uint64_t count) { total_.unchanged += count; }
  Result<> flush();

  [[nodiscard]] Store& store() const { return store_; }
  // Up to the last flush.
  [[nodiscard]] const Changes& total() const { return total_; }

 private:
  Store& store_;
  std::vector<Record> records_;
  std::vector<Fault> faults_of_records_;
  std::vector<Fault> faults_;
  Changes total_;
};

}  // namespace berth::history
