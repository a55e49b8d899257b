// A target is one thing that `berth setup TARGET` can set up.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "model/gpu.h"
#include "setup/files.h"

namespace berth::setup {

struct Invocation {
  Arguments arguments;
  std::string folder;  // The files will be written here, and hooks will run from here.
  // Reads the cards in the files that --cards names, or else this host's own.
  std::function<Result<std::vector<GpuStatus>>()> cards;
};

struct Target {
  std::string_view name;
  std::string_view summary;  // Its lines in `berth setup --help`, without their indentation.
  std::string_view example;  // A command line for the help text. It may be empty.
  Options options;           // Every target also takes --out and --force.
  // Further operands are taken as values of this option, so that `--cards *.json` works. If it is empty, they are
  // refused.
  std::string_view option_for_operands;
  // Makes the files for this program and the BERTH_HOME in force, and writes none of them.
  Result<Setup> (*prepare)(const Invocation& invocation) = nullptr;
};

}  // namespace berth::setup
