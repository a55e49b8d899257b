// The process beside a step that holds its cards and enforces its time limit, for as long as the step's command lives.
//
// A claim on a card is a POSIX lock on one byte of the job's allocation file, so it cannot outlive its holder. Such a
// lock is dropped before inotify reports that the file was closed, which lets a waiting step sleep without missing it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace berth::queue {

struct KeeperOrder {
  std::string file;
  std::uint16_t depth = 0;  // Steps compete only with others at the same depth.
  std::vector<std::size_t> candidates;
  std::size_t count = 0;
  std::optional<Seconds> time_limit;
  Seconds kill_wait{};
};

// Starts a keeper for this process, and waits until it holds `count` of the candidates. Returns those.
Result<std::vector<std::size_t>> start_keeper(const KeeperOrder& order);

}  // namespace berth::queue
