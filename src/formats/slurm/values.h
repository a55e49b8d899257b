#pragma once

#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "model/request.h"

namespace berth::formats::slurm {

// Values of sbatch's options that are not sizes, counts or durations.

// "USR1", "SIGUSR1" or "10".
Result<int> parse_signal(std::string_view text);
// "USR1", "B:USR1@30". The default is 60 seconds before the limit.
Result<Warning> parse_warning(std::string_view text);
// "now+1hour", "16:00", "tomorrow", "2026-03-02T09:15". A time of day that is past means tomorrow's.
Result<Time> parse_begin(std::string_view text, Time now);
// What a job gets of the environment with --export=LIST: ALL, NONE, NAME and NAME=value.
Strings exported(const Strings& environment, std::string_view list);

}  // namespace berth::formats::slurm
