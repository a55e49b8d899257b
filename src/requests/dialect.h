#pragma once

#include <cstdint>
#include <string_view>

namespace berth::requests {

// The form in which an engine takes a request. Each dialect is a column of the table of options.
enum class Dialect : std::uint8_t {
  kLocal,   // The `Request` itself, for berth's own queue.
  kSbatch,  // The options of sbatch, salloc and srun.
  kQsub,    // The options of qsub and qrsh.
};

// How a message names the place where a dialect is spoken, as in "ignored, as this is one machine".
constexpr std::string_view place_of(Dialect dialect) {
  switch (dialect) {
    case Dialect::kLocal: return "one machine";
    case Dialect::kSbatch: return "Slurm";
    case Dialect::kQsub: return "Grid Engine";
  }
  return "";
}

}  // namespace berth::requests
