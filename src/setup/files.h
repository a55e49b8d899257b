// What `berth setup` writes.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace berth::setup {

struct SetupFile {
  std::string name;
  std::string text;
  bool is_program = false;
};

struct Setup {
  std::vector<SetupFile> files;
  std::string next_steps;
  Strings warnings;
};

// Somebody may have edited a file, so unless `force` is set, nothing is written if one is there already and differs.
Result<> write_files(const std::vector<SetupFile>& files, const std::string& folder, bool force);

}  // namespace berth::setup
