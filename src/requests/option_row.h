// One row of the table of options: all that berth knows about one option of a request.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/options.h"
#include "base/result.h"
#include "requests/commands.h"
#include "requests/dialect.h"
#include "requests/request_draft.h"
#include "requests/support.h"

namespace berth::requests {

// Checks the option's value, and writes it into the draft. The caller puts the option's name before any error.
using Parser = Result<> (*)(const GivenOption& option, RequestDraft& draft);

// What an option states, for code that treats all the ways to state one thing alike.
enum class Subject : std::uint8_t { kOther, kGpuCount, kTaskCount, kDependencies, kCpus, kMemory, kName };

// A variable that stands for the option in berth's sbatch and salloc.
struct OptionVariable {
  std::string_view suffix;  // "TIMELIMIT" means SBATCH_TIMELIMIT and SALLOC_TIMELIMIT.
  // Variables count in the order of the table, and a later one overrides an earlier one. This moves it to the front.
  bool is_read_first = false;
};

struct OptionRow {
  // berth's Slurm commands spell an option as Slurm does, and use this spelling only if Slurm lacks the option.
  Option option;
  bool is_spelt_by_sbatch =
      false;  // `option` has only the name, and berth's own commands too take the rest from Slurm.
  Commands taken_by;
  // These commands act on the option themselves or can safely pass over it, so the columns below do not bind them.
  Commands left_to = kNoCommand;
  OptionVariable variable;
  Subject subject = Subject::kOther;
  Parser parse = nullptr;  // A row has none if no dialect keeps the option's value in the request.
  Support local;
  Support sbatch;
  Support qsub;

  [[nodiscard]] constexpr const Support& support_in(Dialect dialect) const {
    switch (dialect) {
      case Dialect::kSbatch: return sbatch;
      case Dialect::kQsub: return qsub;
      case Dialect::kLocal: break;
    }
    return local;
  }
};

}  // namespace berth::requests
