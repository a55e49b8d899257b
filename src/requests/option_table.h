// The one table of request options, and the questions that commands and engines ask of it. Its rows are in table/.
#pragma once

#include <string_view>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "model/request.h"
#include "requests/commands.h"
#include "requests/dialect.h"
#include "requests/option_row.h"
#include "requests/support.h"

namespace berth::requests {

const std::vector<OptionRow>& option_table();

// Takes an option's full name, and returns null if it is not a request option.
const OptionRow* find_row(std::string_view name);

// Whether any of the options states that subject.
bool states(const std::vector<GivenOption>& options, Subject subject);

// Whether the command acts on the option itself, so that it is no part of the request.
bool is_left_to(const GivenOption& option, Command command);

// The options that BERTH_NOTIFY and BERTH_NOTIFY_ON stand for in this environment. They go before all others.
std::vector<GivenOption> personal_defaults(const Strings& environment);

// What the command gives to parse_arguments(). berth's Slurm commands get all of Slurm's options, also those that they
// do not take, so that abbreviations work as in Slurm and the others can be refused by name.
Options options_of(Command command);

// The words of all the rows that translate into that section of the dialect's command line, in the table's order. The
// engine adds those of the rows that say translated_by_engine(), and `Request::passed_on` if it speaks sbatch's
// dialect.
Result<Strings> translate(const Request& request, Dialect dialect, Section section = Section::kJob);

}  // namespace berth::requests
