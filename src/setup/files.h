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
  bool has_sites_changes = false;  // It was made from the file that is there, and so can always replace that.
};

struct Setup {
  std::vector<SetupFile> files;
  std::string next_steps;
  Strings warnings;
  bool can_be_repeated = false;  // The site keeps this folder, and runs setup on it again.
};

// Somebody may have edited a file, so unless `force` is set, nothing is written if one is there already and differs.
//
// A setup that can be repeated notes what it wrote. It then replaces the files that are still so, and leaves any other
// alone with a warning. It returns the names of the files that it has changed.
Result<Strings> write_files(Setup& setup, const std::string& folder, bool force);

}  // namespace berth::setup
