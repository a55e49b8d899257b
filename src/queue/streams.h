// The files that a job or a step names for its input and output.
#pragma once

#include <string>

#include "base/result.h"
#include "formats/file_pattern.h"
#include "model/request.h"
#include "sys/fd.h"

namespace berth::queue {

// Fills in the patterns, and makes each name absolute as seen from `folder`.
Streams resolve_streams(Streams patterns, const formats::PatternValues& values, const std::string& folder);

// It makes the folders that are missing.
Result<sys::Fd> open_output(const std::string& path, bool appends);

// Opens the files as this process's standard streams. One that has no name stays as it is.
Result<> redirect(const Streams& files);

// Says now, without touching a file, what redirect would probably say later. `files` may still hold patterns.
Result<> check_streams(const Streams& files, const std::string& folder);

}  // namespace berth::queue
