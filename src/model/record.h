#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/codec.h"
#include "base/time.h"
#include "model/fault.h"
#include "model/gpu.h"
#include "model/job.h"
#include "model/meter.h"

namespace berth {

// One attempt of one job, on any engine. Empty text means "not known".
struct Record {
  std::string engine;
  std::string cluster;
  std::string job;
  std::uint32_t attempt = 0;
  std::string host;
  std::string user;
  std::string name;
  Outcome outcome;
  std::optional<Time> submitted;
  std::optional<Time> started;  // Nothing for a job that ended while it was waiting.
  std::optional<Time> ended;
  std::string isolation;  // What kept it from other cards.
  std::vector<Gpu> gpus;
  std::string raw_job;  // Slurm's own number for a task whose `job` is "12_3".
  std::string note;     // What a reader must know about its cards.
  GpuUsage usage;
  std::vector<Fault> faults;  // Of its cards. They are stored apart, and joined to it for whoever reads.
  BERTH_FIELDS(engine, cluster, job, attempt, host, user, name, outcome, submitted, started, ended, isolation, gpus,
               raw_job, note, usage)

  // It points into the record.
  using Key = std::tuple<std::string_view, std::string_view, std::string_view, std::uint32_t, Time, std::string_view>;
  [[nodiscard]] Key key() const { return {own_number(), engine, cluster, attempt, moment(), host}; }
  [[nodiscard]] const std::string& own_number() const { return raw_job.empty() ? job : raw_job; }
  // How the parts of a note begin that a hook writes until it has evidence about the job's cards.
  static constexpr std::string_view kUncheckedNote = "its confinement is unchecked";
  static constexpr std::string_view kMayLackCardsNote = "it may have more cards";
  [[nodiscard]] bool is_unchecked() const { return contains(note, kUncheckedNote); }
  [[nodiscard]] bool may_lack_cards() const { return contains(note, kMayLackCardsNote); }
  [[nodiscard]] bool is_provisional() const { return is_unchecked() || may_lack_cards(); }
  // Of two records with one key, the higher knows more: first how it ended, then its name, then its cards.
  [[nodiscard]] int completeness() const;
  // Whether it knows more than the other, or else as much, and that the job has been found unconfined.
  [[nodiscard]] bool supersedes(const Record& stored) const;

  // Unless `note` has that sentence already.
  void add_note(const std::string& sentence);

  bool operator==(const Record&) const = default;
  // Its place in history.
  [[nodiscard]] Time moment() const { return started.value_or(ended.value_or(submitted.value_or(Time()))); }
};

// Makes one record, without a host, of those that the nodes of one attempt have written. The oldest must be first.
std::vector<Record> join_nodes(std::vector<Record> records);

// How a set of tasks ended.
struct Tally {
  std::uint64_t completed = 0;
  std::uint64_t not_completed = 0;
  std::vector<Record> examples;  // The first few that did not complete.
  BERTH_FIELDS(completed, not_completed, examples)

  void add(Tally other);
};

}  // namespace berth
