#include "importers/kernel_log.h"

#include "health/fault_index.h"

namespace berth::importers {
namespace {

// A log names a card by its address, and the jobs that had it then know its UUID.
Result<> identify_card(Fault& fault, history::Store& store) {
  for (const Record& job : TRY(health::holders_of(store, fault))) {
    for (const Gpu& card : job.gpus) {
      if (fault.is_of(card)) fault.uuid = card.card_uuid();
    }
  }
  return {};
}

}  // namespace

Result<std::vector<Fault>> faults_from_log(std::vector<formats::LoggedFault> lines, const KernelLogOrigin& origin,
                                           history::Store& store) {
  std::vector<Fault> faults;
  for (formats::LoggedFault& line : lines) {
    Fault& fault = faults.emplace_back(std::move(line.fault));
    if (fault.host.empty()) fault.host = origin.host;
    if (line.has_time) continue;
    if (!line.uptime || !origin.boot) {
      return bad_input("the kernel's log does not say when its {} came, so none of its faults was imported",
                       label_of(fault))
          .help(
              line.uptime
                  ? "give --boot the time at which that machine started (`uptime -s`), or save the log with `dmesg -T`"
                  : "save it with `journalctl -k -o short-iso` or `dmesg -T`");
    }
    fault.since = fault.time = *origin.boot + *line.uptime;
  }
  faults = without_echoes(std::move(faults));
  for (Fault& fault : faults) {
    if (fault.uuid.empty()) TRY(identify_card(fault, store));
  }
  return faults;
}

}  // namespace berth::importers
