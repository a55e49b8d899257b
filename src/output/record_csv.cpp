#include "output/record_csv.h"

#include "base/text.h"

namespace berth::output {
namespace {

// A spreadsheet would run text that starts as a formula does, and a terminal would obey control characters.
std::string csv_text(std::string_view text) {
  std::string shown = printable(text);
  const std::string_view start = trim(shown).substr(0, 1);
  if (is_among(start, "= + - @")) shown.insert(0, "'");
  if (shown.find_first_of("\",; ") == std::string::npos) return shown;
  const std::vector<std::string_view> parts = split(shown, '"');
  return '"' + join({parts.begin(), parts.end()}, "\"\"") + '"';
}

std::string csv_time(std::optional<Time> time) { return time ? format_utc(*time) : ""; }

template <class T>
std::string csv_number(std::optional<T> number, T unit = 1) {
  return number ? std::to_string(*number / unit) : "";
}

}  // namespace

std::string csv_heading() {
  return "engine,cluster,job,attempt,user,name,state,exit_code,signal,reason,submit,start,end,host,gpu_count,gpu_uuids,"
         "gpu_hosts,gpu_pcis,gpu_utilisation,gpu_peak_memory_mib,gpu_energy_joules,faults,note\r\n";
}

std::string record_to_csv(const Record& record) {
  const auto of_cards = [&](std::string Gpu::* member) {
    Strings values;
    for (const Gpu& card : record.gpus) values.push_back((card.*member).empty() ? "unknown" : card.*member);
    return csv_text(join(values, " "));
  };
  Strings faults;
  for (const Fault& fault : record.faults)
    faults.push_back(fmt::format("{} ({})", label_of(fault), to_string(fault.cause)));
  const Outcome& outcome = record.outcome;
  return join({csv_text(record.engine),
               csv_text(record.cluster),
               csv_text(record.job),
               std::to_string(record.attempt),
               csv_text(record.user),
               csv_text(record.name),
               std::string(to_string(outcome.state)),
               csv_number(outcome.exit_code),
               csv_number(outcome.signal),
               csv_text(outcome.reason),
               csv_time(record.submitted),
               csv_time(record.started),
               csv_time(record.ended),
               csv_text(record.host),
               std::to_string(record.gpus.size()),
               of_cards(&Gpu::uuid),
               of_cards(&Gpu::host),
               of_cards(&Gpu::pci),
               csv_number(record.usage.utilisation),
               csv_number(record.usage.peak_memory, kMiB),
               csv_number(record.usage.joules),
               csv_text(join(faults, "; ")),
               csv_text(record.note)},
              ",") +
         "\r\n";
}

}  // namespace berth::output
