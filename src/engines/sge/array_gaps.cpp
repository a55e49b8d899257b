#include "engines/sge/array_gaps.h"

#include <string>

#include "engines/sge/qconf.h"
#include "requests/qsub_values.h"

namespace berth::engines::sge {

IndexRange span_of(const Array& array) {
  const Indices tasks = expand(array.ranges);
  return {.first = *tasks.begin(), .last = *tasks.rbegin()};
}

std::vector<IndexRange> gaps_in(const Array& array) {
  std::vector<IndexRange> gaps;
  const Indices tasks = expand(array.ranges);
  if (tasks.contains(0) || requests::qsub_task_range(array)) return gaps;
  std::uint32_t previous = *tasks.begin();
  for (const std::uint32_t index : tasks) {
    if (index - previous > 1) gaps.push_back({.first = previous + 1, .last = index - 1});
    previous = index;
  }
  return gaps;
}

Result<> delete_gaps(JobNumber job, const std::vector<IndexRange>& gaps, bool stays_held) {
  Strings argv = {"qdel"};
  for (const IndexRange& gap : gaps) argv.push_back(fmt::format("{}.{}-{}:1", job, gap.first, gap.last));
  Result<std::string> done = ask(argv);
  if (done && !stays_held) done = ask({"qrls", std::to_string(job)});
  if (done) return {};
  static_cast<void>(ask({"qdel", std::to_string(job)}));
  return Failure(std::move(done.error())).in("the array could not be cut down to its tasks, and was deleted");
}

}  // namespace berth::engines::sge
