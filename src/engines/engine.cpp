#include "engines/engine.h"

#include "engines/registry.h"
#include "sys/terminal.h"

namespace berth::engines {
namespace {

Failure no_reservations(const Engine& engine) {
  return fail("`berth reserve` is for berth's own queue, and {} has reservations of its own", engine.name())
      .help(engine.takes_sbatch_options() ? "see `scontrol create reservation`" : "see `qrsub` and `qrstat`");
}

}  // namespace

requests::Dialect Engine::dialect() const {
  if (runs_jobs_here()) return requests::Dialect::kLocal;
  if (takes_sbatch_options()) return requests::Dialect::kSbatch;
  return requests::Dialect::kQsub;
}

OutputEnd Engine::end_of_output(const Record& task, Stream stream, Bytes most) {
  return output_of(task, stream)
      .and_then([most](queue::Tail tail) { return tail.read_end(most); })
      .value_or(OutputEnd());
}

Result<> Engine::each_in_queue(const std::string& user, const std::function<void(const QueueEntry&)>& each) {
  const QueueListing listing = TRY(queue(user, std::nullopt));
  for (const QueueEntry& entry : listing.entries) each(entry);
  return {};
}

Result<AdvanceReservation> Engine::reserve(const ReservationRequest& /*request*/) { return no_reservations(*this); }

Result<> Engine::cancel_reservation(std::uint32_t /*id*/) { return no_reservations(*this); }

Result<std::vector<AdvanceReservation>> Engine::reservations() { return no_reservations(*this); }

void tell_of_ignored(const Strings& options, requests::Dialect dialect) {
  if (!options.empty())
    sys::tell(fmt::format("ignored, as this is {}: {}", requests::place_of(dialect), join(options, " ")));
}

Result<std::unique_ptr<Engine>> open_engine(const std::string& name) {
  queue::Home home = TRY(queue::Home::locate());
  const EngineEntry* const entry = TRY(choose_engine(registry(), home, name));
  return entry->open(*entry, std::move(home));
}

}  // namespace berth::engines
