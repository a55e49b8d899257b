#pragma once

#include <span>
#include <string_view>

#include "base/options.h"
#include "cli/verb.h"

namespace berth::cli {

constexpr std::string_view kPurpose =
    "gives each job the right GPUs, confines it to them, and remembers which cards it had";

struct Entry {
  std::string_view name;
  std::string_view summary;
  Verb (*make)();
};

// Every verb, in the order of `berth --help`.
std::span<const Entry> catalogue();

// With --help.
Options options_of(const Verb& verb);

}  // namespace berth::cli
