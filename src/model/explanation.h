// The answer of `why`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.h"
#include "base/text.h"

namespace berth {

struct Explanation {
  enum class Verdict : std::uint8_t { kCanRun, kWaits, kCannotRun, kCannotTell, kRunning, kCompleted, kFailed };

  // Nodes that are alike, or one card or job that stands in the way.
  struct Row {
    std::string subject;
    std::string has;
    std::string lacks;  // Empty if it suits.
    BERTH_FIELDS(subject, has, lacks)
  };

  // The tasks of an array that did not complete, and for the same cause.
  struct Failures {
    std::string tasks;  // Such as "12_[1,4-6]".
    std::uint64_t count = 0;
    std::string cause;
    std::string parameters;  // The values that all of them have, of the parameters that vary in the sweep.
  };

  Verdict verdict = Verdict::kCannotTell;
  std::string summary;
  std::vector<Row> rows;
  Strings notes;
  std::string nearest;  // The options of the nearest request that would run.
  std::string help;
  std::string failed_job;  // The job or task whose output may say more.
  // True if a cluster's engine refused the request although berth found nodes that suit it, so that only the engine's
  // own words say why. The daemon never sets this, and it is not sent on the wire.
  bool only_engine_knows_why = false;
  std::vector<Failures> failures;  // The command works these out, so they are not sent on the wire either.
  bool is_help_final = false;  // The queue knows the cause, so advice from the job's output must not replace `help`.
  BERTH_FIELDS(verdict, summary, rows, notes, nearest, help, failed_job, is_help_final)
};

// The last of what a job printed to one file.
struct OutputEnd {
  std::string path;
  std::string text;  // Empty if it was not kept.
  bool is_whole = false;
};

inline std::string_view to_string(Explanation::Verdict verdict) {
  return words("can-run waits cannot-run cannot-tell running completed failed").at(static_cast<std::size_t>(verdict));
}

}  // namespace berth
