// Asking another program a question.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"

namespace berth::sys {

struct Captured {
  int exit_code = 0;  // As a shell gives it.
  std::string output;
  std::string errors;
};

struct CaptureOptions {
  std::string_view input;
  Strings variables;  // "NAME=value" to set one, and "NAME" to unset it.
};

// Runs a program from PATH, with no shell between. It fails only if that cannot be started or takes too long.
Result<Captured> capture(const Strings& argv, Millis patience, const CaptureOptions& options = {});
// What a program that failed said, as one line.
std::string complaint_in(const Captured& captured);
// Its standard output. Any exit code but 0 is a failure, in the program's own words.
Result<std::string> output_of(const Strings& argv, Millis patience, const CaptureOptions& options = {});

}  // namespace berth::sys
