#include "cli/history_import_logs.h"

#include <algorithm>

#include "cli/verb.h"
#include "engines/slurm/import/records.h"
#include "engines/slurm/running_config.h"
#include "sys/host.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<engines::slurm::LogOrigin> origin_of_slurmd_log(const Arguments& arguments) {
  engines::slurm::LogOrigin origin{.host = arguments.last("host").value_or(sys::host_name()),
                                   .cluster = arguments.last("cluster").value_or("")};
  if (!arguments.has("cluster")) origin.cluster = engines::slurm::cluster_name();
  if (!arguments.has("assume-layout") && !arguments.has("cards")) return origin;
  std::vector<Gpu> cards;
  std::string other_host;
  for (const GpuStatus& status : TRY(cards_named_by(arguments))) {
    status.gpu.host == origin.host ? cards.push_back(status.gpu) : void(other_host = status.gpu.host);
  }
  if (cards.empty() && arguments.has("cards") && !other_host.empty())
    return bad_input("--cards lists the cards of {}, and the log is taken to be that of {}", other_host, origin.host)
        .help("--host names the log's node");
  if (cards.empty())
    return bad_input("no card of {} is known here", origin.host)
        .help("run this on that host, or give --cards its `berth gpus --engine local --json`");
  origin.assumed_cards = std::move(cards);
  return origin;
}

std::optional<std::uint32_t> first_unknown_minor(const std::vector<Record>& records) {
  for (const Record& record : records) {
    const auto card = std::ranges::find_if(record.gpus, &std::string::empty, &Gpu::uuid);
    if (card != record.gpus.end()) return card->minor;
  }
  return std::nullopt;
}

}  // namespace

Result<> import_slurmd_log(const formats::slurm::SlurmdLog& log, const Arguments& arguments, history::Intake& intake) {
  const engines::slurm::LogOrigin origin = TRY(origin_of_slurmd_log(arguments));
  sys::Progress progress;
  std::size_t jobs = 0;
  std::vector<Record> records =
      TRY(engines::slurm::records_from_log(log, origin, intake.store(), [&] { progress.show(++jobs, "job"); }));
  intake.count_unchanged(jobs - records.size());
  const std::optional<std::uint32_t> minor = first_unknown_minor(records);
  for (std::size_t i = 0; i < records.size(); ++i) {
    TRY(intake.add(std::move(records[i])));
    progress.show(i + 1, "stored job");
  }
  progress.clear();
  if (log.unread_grants() > 0)
    sys::tell(fmt::format("left out, since berth cannot read their job or time: {} that give a job a card",
                          count_of(log.unread_grants(), "line")));
  if (jobs == 0) {
    sys::tell({.message = "the log names no job's GPUs",
               .help = "slurmd logs them with ConstrainDevices, and DebugFlags=Gres or SlurmdDebug=debug"});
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

Result<importers::KernelLogOrigin> origin_of_kernel_log(const Arguments& arguments) {
  importers::KernelLogOrigin origin{.host = arguments.last("host").value_or(sys::host_name())};
  if (const auto boot = arguments.last("boot"))
    origin.boot = TRY(in_context("--boot", parse_moment(*boot, sys::now())));
  return origin;
}

Result<> import_kernel_log(std::vector<formats::LoggedFault> lines, const importers::KernelLogOrigin& origin,
                           history::Intake& intake) {
  if (lines.empty()) sys::tell("the kernel's log has no fault of an NVIDIA card");
  for (Fault& fault : TRY(importers::faults_from_log(std::move(lines), origin, intake.store())))
    intake.add(std::move(fault));
  return {};
}

}  // namespace berth::cli
