#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/codec.h"
#include "base/time.h"
#include "model/fault.h"
#include "model/fraction.h"
#include "model/gpu.h"
#include "model/job.h"
#include "model/meter.h"
#include "model/step.h"

namespace berth {

// Whether a job was kept from the cards that it was not given.
enum class Isolation : std::uint8_t {
  kUnknown,
  kNone,    // It could open other cards.
  kCgroup,  // A cgroup of either version denied it every other card.
  kOther,   // An imported record names a mechanism that berth does not know.
};

// A sentence of a record's note that berth acts on, or may withdraw later.
struct Caveat {
  // These are sent by number: append only.
  enum class Kind : std::uint8_t {
    kUnchecked,         // Nobody has compared the cards with the job's cgroup yet.
    kMayLackCards,      // The engine may have named only some of the job's cards.
    kUnknownCard,       // One of the cards could not be identified.
    kOrdinalsDisagree,  // The job was unconfined, and CUDA took the engine's indices for other cards.
    kDeniedCard,        // The job's cgroup denied a card that the engine's variables led to.
    kMigAsParent,       // A MIG instance could not be told from the others of its card.
    kMayBeForged,       // It was read from lines of a log that a job's owner could have written.
  };

  Kind kind = Kind::kUnchecked;
  std::string sentence;
  BERTH_FIELDS(kind, sentence)

  bool operator==(const Caveat&) const = default;
};

// The engine of a record that is not a job's, but tells of a user's processes on a card outside the queue. Its `job` is
// the id of the first of those processes and the card's index, as in "4242@gpu2".
constexpr std::string_view kOutsideEngine = "outside";
// A job's note has these words if such processes were on its cards.
constexpr std::string_view kOutsideTheQueue = "outside the queue";

// One attempt of one job, on any engine. Empty text means "not known".
// A member that is stored or printed has a row in model/record_fields.h.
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
  std::optional<Time> started;  // A job that ended while it was waiting has no start.
  std::optional<Time> ended;
  std::string isolation;  // The name of the mechanism, for people. Code asks isolation_kind().
  std::vector<Gpu> gpus;
  std::string raw_job;  // Slurm's own number for a task whose `job` is "12_3".
  std::string note;     // What a reader must know about the cards, for people. Code asks has_caveat().
  GpuUsage usage;
  std::vector<Fault> faults;    // The cards' faults are stored apart, and joined to the record for whoever reads.
  std::vector<Caveat> caveats;  // The sentence of each is also in `note`.
  // Only the engine knows a job's name, so an outcome that comes with a name is the engine's own. This is set when a
  // merge has put a hook's outcome beside a name that was learnt before it, and the engine must still be asked.
  bool name_predates_outcome = false;
  std::string partition;
  std::string account;
  std::optional<Fraction> gpu_share;  // The part that it had of each card, if it shared them.
  StepList steps;
  BERTH_FIELDS(engine, cluster, job, attempt, host, user, name, outcome, submitted, started, ended, isolation, gpus,
               raw_job, note, usage, caveats, name_predates_outcome, partition, account, gpu_share, steps)

  // A key points into its record.
  using Key = std::tuple<std::string_view, std::string_view, std::string_view, std::uint32_t, Time, std::string_view>;
  [[nodiscard]] Key key() const { return {own_number(), engine, cluster, attempt, moment(), host}; }
  [[nodiscard]] const std::string& own_number() const { return raw_job.empty() ? job : raw_job; }
  // The time that places the record in history.
  [[nodiscard]] Time moment() const { return started.value_or(ended.value_or(submitted.value_or(Time()))); }

  [[nodiscard]] Isolation isolation_kind() const;
  void set_isolation(Isolation kind);

  // Appends the sentence to `note`, unless it is there already.
  void add_note(const std::string& sentence);
  // The caveat's sentence is the fixed opening of its kind, followed directly by `details`.
  void add_caveat(Caveat::Kind kind, std::string_view details);
  // Also takes the caveat's sentence out of `note`.
  void withdraw_caveat(Caveat::Kind kind);
  [[nodiscard]] bool has_caveat(Caveat::Kind kind) const;
  [[nodiscard]] bool is_unchecked() const { return has_caveat(Caveat::Kind::kUnchecked); }
  [[nodiscard]] bool may_lack_cards() const { return has_caveat(Caveat::Kind::kMayLackCards); }
  // A provisional record's cards still wait for evidence.
  [[nodiscard]] bool is_provisional() const { return is_unchecked() || may_lack_cards(); }
  [[nodiscard]] bool has_every_uuid() const;

  // It is empty if the step's cards are unknown.
  [[nodiscard]] std::vector<Gpu> cards_of(const JobStep& step) const;
  // The step as if it were a job, whose id is such as "12.3".
  [[nodiscard]] Record of_step(const JobStep& step) const;
  // A step that was still running at the last word of it has an unknown outcome once its job is over.
  [[nodiscard]] std::vector<JobStep> steps_to_show() const;

  // How much is known of the way that the attempt ended. A greater value is the later word.
  struct Progress {
    enum class Stage : std::uint8_t { kNotEnded, kUnknown, kEndedSomehow, kEnded };
    Stage stage = Stage::kNotEnded;
    bool is_from_engine = false;

    auto operator<=>(const Progress&) const = default;
  };
  [[nodiscard]] Progress progress() const;

  bool operator==(const Record&) const = default;
};

// How a set of tasks ended.
struct Tally {
  std::uint64_t completed = 0;
  std::uint64_t not_completed = 0;
  std::vector<Record> examples;  // The first few that did not complete.
  BERTH_FIELDS(completed, not_completed, examples)

  bool is_partial = false;  // The time to wait ran out before the rest had ended. It is not sent on the wire.

  void add(Tally other);
};

}  // namespace berth
