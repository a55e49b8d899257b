// What berth needs from a job script: its interpreter and its #SBATCH lines.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "requests/commands.h"
#include "requests/option_table.h"
#include "requests/request_options.h"

namespace berth::requests {

struct Directive {
  std::size_t line = 0;
  GivenOption option;
};

struct JobScript {
  std::string_view text;  // Without a byte order mark.
  Strings interpreter;    // The program of the "#!" line, and its one option if it has any.
  std::vector<Directive> directives;
  // As in Slurm, the first command ends the directives. This is the line of the first one after it, or 0.
  std::size_t first_late_directive = 0;
};

// `file` is for messages.
Result<JobScript> read_job_script(std::string_view text, std::string_view file,
                                  const Options& table = options_of(Command::kDirective));

}  // namespace berth::requests
