// What `berth setup service` writes.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace berth::engines {

struct SetupFile {
  std::string name;
  std::string text;
};

struct Setup {
  std::vector<SetupFile> files;
  std::string next_steps;
  Strings warnings;
};

// For this program and the BERTH_HOME in force. `folder` is where the files will be.
Result<Setup> service_setup(const std::string& folder);

}  // namespace berth::engines
