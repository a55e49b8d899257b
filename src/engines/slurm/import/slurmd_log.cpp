#include "engines/slurm/import/slurmd_log.h"

#include <algorithm>

#include "engines/slurm/import/records.h"
#include "engines/slurm/running_config.h"
#include "sys/terminal.h"

namespace berth::engines::slurm {
namespace {

Result<LogOrigin> origin_of_log(const LogSource& source) {
  LogOrigin origin{.host = source.host, .cluster = source.cluster ? *source.cluster : cluster_name()};
  if (source.assumed_cards) origin.assumed_cards = TRY(source.assumed_cards());
  return origin;
}

std::optional<std::uint32_t> first_unknown_minor(const std::vector<Record>& records) {
  for (const Record& record : records) {
    const auto card = std::ranges::find_if(record.gpus, &std::string::empty, &Gpu::uuid);
    if (card != record.gpus.end()) return card->minor;
  }
  return std::nullopt;
}

Result<> import_slurmd_log(const formats::slurm::SlurmdLog& log, const LogSource& source, history::Intake& intake) {
  const LogOrigin origin = TRY(origin_of_log(source));
  sys::Progress progress;
  std::size_t jobs = 0;
  std::vector<Record> records =
      TRY(records_from_log(log, origin, intake.store(), [&] { progress.show(++jobs, "job"); }));
  intake.count_unchanged(jobs - records.size());
  const std::optional<std::uint32_t> minor = first_unknown_minor(records);
  const auto doubtful =
      std::ranges::count_if(records, [](const Record& each) { return each.has_caveat(Caveat::Kind::kMayBeForged); });
  for (std::size_t i = 0; i < records.size(); ++i) {
    TRY(intake.add(std::move(records[i])));
    progress.show(i + 1, "stored job");
  }
  progress.clear();
  if (doubtful > 0) {
    sys::tell({.message = fmt::format(
                   "{} may be forged: a job's owner can add lines to the log through a path with line breaks",
                   count_of(static_cast<std::uint64_t>(doubtful), "record")),
               .help = "each says so in its note, and `berth suspects` leaves it out"});
  }
  if (log.unread_grants() > 0)
    sys::tell(fmt::format("left out, since berth cannot read their job or time: {} that give a job a card",
                          count_of(log.unread_grants(), "line")));
  if (jobs == 0) {
    sys::tell({.message = "the log names no job's GPUs",
               .help = "slurmd logs them with ConstrainDevices, DebugFlags=Gres and SlurmdDebug=verbose"});
  } else if (minor && origin.assumed_cards) {
    sys::tell(fmt::format("the log names /dev/nvidia{}, which {} does not have now, so that card stays unknown", *minor,
                          origin.host));
  } else if (minor) {
    sys::tell(
        {.message = fmt::format("the log of {} gives minor numbers, and no proof of which cards had them", origin.host),
         .help = "if no card has been moved or renumbered since, import it again there with --assume-layout"});
  }
  return {};
}

class SlurmdLogImport final : public EngineLog {
 public:
  void read(std::string_view line) override { log_.read(line); }
  Result<> add_to_history(const LogSource& source, history::Intake& intake) const override {
    return import_slurmd_log(log_, source, intake);
  }

 private:
  formats::slurm::SlurmdLog log_;
};

}  // namespace

LogImport log_import() {
  return {.recognises = formats::slurm::is_slurmd_line,
          .start = []() -> std::unique_ptr<EngineLog> { return std::make_unique<SlurmdLogImport>(); }};
}

}  // namespace berth::engines::slurm
