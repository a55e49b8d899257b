// `why`, from a site's files alone.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "check/site.h"
#include "formats/source.h"
#include "model/cluster.h"
#include "model/explanation.h"

namespace berth::check {

Result<Explanation> explain_at_site(const Demand& demand, const Site& site);
Result<Explanation> explain_at_site(const formats::Source& script, const Site& site);
// Nothing if its request cannot be read to the end.
std::optional<Demand> demand_of_script(const formats::Source& script, const Site& site);

// Adds the known errors that a failed job printed, or else its last line. Both may be one file. Line numbers are given
// only for a whole file.
void add_what_output_says(const OutputEnd& output, const OutputEnd& errors, Explanation& answer);

// In one line, what the output says went wrong: an error that berth knows, or else one of the last lines that reads
// like an error. It is empty if there is neither.
std::string cause_in_output(const OutputEnd& output, const OutputEnd& errors);

}  // namespace berth::check
