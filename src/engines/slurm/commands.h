// Asking Slurm's own commands. Users' text reaches them as arguments, and never through a shell.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "model/cluster.h"
#include "model/job.h"
#include "sys/capture.h"

namespace berth::engines::slurm {

constexpr Seconds kPatience{120};

// Without the variables by which a user changes what the command prints, and with times as Unix seconds.
Result<std::string> ask(const Strings& argv);
// A row of those fields, which have spaces between them, for each of the jobs, which have commas.
Result<std::vector<Strings>> ask_sacct(std::string_view fields, const std::string& jobs, const Strings& options = {});
Result<std::vector<Strings>> ask_sacct_with_steps(std::string_view fields, const std::string& jobs,
                                                  const Strings& options);
// Likewise, for squeue's --Format fields.
Result<std::vector<Strings>> ask_squeue(std::string_view fields, const Strings& options);

JobState state_in(std::string_view field);
std::optional<Time> time_in(std::string_view field);
// From "cpu:1,gres:gpu:a100:2" or "gres/gpu=2".
std::vector<Gres> resources_in(std::string field);
// The value of "Key=value" in what scontrol shows, to the end of its line.
std::string_view line_value(std::string_view text, std::string_view key);
// What follows the first "Key=value" there. scontrol escapes nothing, so a value that a user chose can be passed only
// by one who knows it.
std::string_view past_value(std::string_view text, std::string_view key, std::string_view value);

}  // namespace berth::engines::slurm
