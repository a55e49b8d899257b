#include "queue/daemon/task_payloads.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "model/placeholders.h"
#include "queue/daemon/validation.h"
#include "sys/environment.h"

namespace berth::queue {
namespace {

constexpr Bytes kMostDecoded = 4 * kLargestSweep;
constexpr std::size_t kMostSweeps = 32;

Result<Payload> fill_in_task(const Job& job, Payload payload, const SweepTasks& tasks, std::uint32_t index) {
  Work& work = payload.work;
  const Parameters parameters = tasks.parameters_of(index);
  work.argv = TRY(tasks.command_of(index, std::move(work.argv), work.script_position));
  for (const Parameter& each : parameters) sys::set_variable(work.environment, variable_for(each.name), each.value);
  for (std::string* const pattern : {&payload.streams.output, &payload.streams.error, &payload.streams.input})
    *pattern = fill_in_pattern(*pattern, parameters);
  payload.folder = fill_in(payload.folder, parameters);
  payload.task_name = shorten(fill_in(job.request.name, parameters), kLongestName);
  TRY(validate_payload(job, payload));
  return payload;
}

}  // namespace

Result<std::variant<Payload, Error>> TaskPayloads::of_task(const Job& job, std::uint32_t index) {
  const auto found = std::ranges::find(sweeps_, job.number, &Decoded::job);
  if (found != sweeps_.end() && found->hash == job.payload_hash) {
    sweeps_.splice(sweeps_.begin(), sweeps_, found);
  } else {
    if (found != sweeps_.end()) sweeps_.erase(found);
    std::optional<Payload> stored = TRY(store_.payload(job.number));
    if (!stored) return Error{.message = "its command is damaged"};
    if (Result<> valid = validate_payload(job, *stored); !valid) return std::move(valid.error());
    if (stored->work.sweep.empty()) return *std::move(stored);

    SweepTasks tasks(std::exchange(stored->work.sweep, {}));
    Bytes size = tasks.size();
    for (const Decoded& each : sweeps_) size += each.tasks.size();
    for (; !sweeps_.empty() && (size > kMostDecoded || sweeps_.size() >= kMostSweeps); sweeps_.pop_back())
      size -= sweeps_.back().tasks.size();
    sweeps_.push_front(
        {.job = job.number, .hash = job.payload_hash, .payload = *std::move(stored), .tasks = std::move(tasks)});
  }
  Result<Payload> filled = fill_in_task(job, sweeps_.front().payload, sweeps_.front().tasks, index);
  if (filled) return *std::move(filled);
  return Failure(std::move(filled.error())).in(fmt::format("task {}", index)).error();
}

void TaskPayloads::keep_only(const std::function<bool(JobNumber)>& has_waiting_tasks) {
  sweeps_.remove_if([&](const Decoded& each) { return !has_waiting_tasks(each.job); });
}

}  // namespace berth::queue
