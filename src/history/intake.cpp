#include "history/intake.h"

#include <utility>

namespace berth::history {

Result<> Intake::add(Record record) {
  constexpr std::size_t kBatch = 5000;
  append(faults_of_records_, std::exchange(record.faults, {}));
  records_.push_back(std::move(record));
  return records_.size() < kBatch ? Result<>() : flush();
}

Result<> Intake::flush() {
  TRY(store_.add_faults(std::exchange(faults_of_records_, {})));
  const std::uint64_t fresh = TRY(store_.add_faults(faults_));
  total_.added += fresh;
  total_.unchanged += std::exchange(faults_, {}).size() - fresh;
  const Changes changes = TRY(store_.add(std::exchange(records_, {})));
  total_.added += changes.added;
  total_.updated += changes.updated;
  total_.unchanged += changes.unchanged;
  return {};
}

}  // namespace berth::history
