#include "cli/history_import_logs.h"

#include "cli/verb.h"
#include "sys/host.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<std::vector<Gpu>> cards_of_host(const std::string& host, const Arguments& arguments) {
  std::vector<Gpu> cards;
  std::string other_host;
  for (const GpuStatus& status : TRY(cards_named_by(arguments))) {
    if (status.gpu.host == host) {
      cards.push_back(status.gpu);
    } else {
      other_host = status.gpu.host;
    }
  }
  if (!cards.empty()) return cards;
  if (arguments.has("cards") && !other_host.empty())
    return bad_input("--cards lists the cards of {}, and the log is taken to be that of {}", other_host, host)
        .help("--host names the log's node");
  return bad_input("no card of {} is known here", host)
      .help("run this on that host, or give --cards its `berth gpus --engine local --json`");
}

}  // namespace

engines::LogSource source_of_engine_log(const Arguments& arguments) {
  engines::LogSource source{.host = arguments.last("host").value_or(sys::host_name()),
                            .cluster = arguments.last("cluster")};
  if (arguments.has("assume-layout") || arguments.has("cards"))
    source.assumed_cards = [host = source.host, arguments] { return cards_of_host(host, arguments); };
  return source;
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
