// Feeds bytes to what reads the wire, the queue's files, imports and Grid Engine's answers.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text_reader.h"
#include "config/settings.h"
#include "formats/kernel_log.h"
#include "formats/slurm/slurmd_log.h"
#include "health/suspects.h"
#include "model/record_join.h"
#include "output/record_csv.h"
#include "output/record_json.h"
#include "queue/attempt_file.h"
#include "queue/daemon/store.h"
#include "queue/protocol.h"
#include "stored_call.h"
#include "views/health.h"
#include "views/tables.h"

namespace berth {

constexpr std::array<std::string_view, 4> kFuzzedDecoders = {"wire", "import", "settings", "text"};

// What was decoded must come back the same from its own encoding.
template <class Message>
bool is_stable(std::string_view bytes) {
  const std::optional<Message> message = decode<Message>(bytes);
  return !message || encode(decode<Message>(encode(*message)).value_or(Message())) == encode(*message);
}

inline bool wire_survives(std::string_view bytes) {
  if (const std::optional<queue::Call> call = decode<queue::Call>(bytes); call && !stored_call_survives(*call))
    return false;
  static_cast<void>(queue::parse_attempt(bytes));
  return is_stable<queue::Call>(bytes) && is_stable<queue::Reply>(bytes) && is_stable<queue::Job>(bytes) &&
         is_stable<queue::StoredTask>(bytes);
}

// Whatever is imported must export to what imports alike, and be safe to show.
inline bool import_survives(std::string_view bytes) {
  formats::slurm::SlurmdLog slurmd;
  formats::KernelLog kernel(Time(Seconds(1'772'452'800)));
  std::vector<Record> records;
  std::vector<Fault> faults;
  for (const std::string_view line : split(bytes, '\n')) {
    slurmd.read(line);
    static_cast<void>(formats::is_kernel_log_line(line));
    if (auto logged = kernel.read(line)) faults.push_back(logged->fault);
    const Result<std::variant<Record, Fault>> entry = output::entry_from_json(line);
    if (entry && entry->index() == 0) records.push_back(std::get<Record>(*entry));
    if (entry && entry->index() == 1) faults.push_back(std::get<Fault>(*entry));
  }
  append(records, slurmd.records());
  std::ranges::stable_sort(records, {}, &Record::moment);
  const health::FaultIndex index(faults);
  health::TrialLog trials;
  std::string shown;
  for (Record& record : records) {
    append(record.faults, index.of(record));
    trials.add(record, true);
    shown += views::record_details(record, false) + output::record_to_csv(record);
    // A time outside the years 0 to 9999 can be read, with its offset, and not written.
    const Result<Record> again = output::record_from_json(output::record_to_json(record));
    if (again ? again->outcome.state != record.outcome.state || again->gpus.size() != record.gpus.size()
              : !contains(again.error().message, "time"))
      return false;
  }
  shown += views::suspects_text(health::judge(std::move(trials).finish(), index), false) +
           views::history_table(join_nodes(records), Time()).render(false);
  return !contains(shown, "\x1b");
}

// A file must give the same text, or else fail, whether it arrives at once or a byte at a time.
inline bool text_survives(std::string_view bytes) {
  const auto read_whole = [](ByteSource source) -> Result<std::string> {
    TextReader reader("file", std::move(source));
    std::string text;
    while (TRY(reader.read_some(text)) > 0) {
    }
    return text;
  };
  const Result<std::string> at_once = read_whole(read_from_memory(bytes));
  const Result<std::string> in_pieces = read_whole([&bytes](std::string& out) -> Result<std::size_t> {
    if (bytes.empty()) return 0;
    out += bytes.front();
    bytes.remove_prefix(1);
    return 1;
  });
  if (!at_once || !in_pieces) return !at_once && !in_pieces;
  return *at_once == *in_pieces;
}

inline bool decoder_survives(std::string_view name, std::string_view bytes) {
  if (name == "wire") return wire_survives(bytes);
  if (name == "text") return text_survives(bytes);
  if (name == "import") return import_survives(bytes);
  const Result<config::Settings> settings = config::parse_settings(bytes, "berth.toml");
  return settings || contains(settings.error().message, "berth.toml:");
}

}  // namespace berth
