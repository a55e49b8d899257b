#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "formats/slurm/slurmd_log.h"
#include "history/store.h"
#include "model/gpu.h"
#include "model/record.h"

namespace berth::engines::slurm {

struct LogOrigin {
  std::string host;
  std::string cluster;
  std::optional<std::vector<Gpu>> assumed_cards;  // The host's cards today, if the user vouches for them.
};

// The log's records, without those that a hook has already made. Looking for those takes a while.
Result<std::vector<Record>> records_from_log(const formats::slurm::SlurmdLog& log, const LogOrigin& origin,
                                             history::Store& store, const std::function<void()>& after_each);

}  // namespace berth::engines::slurm
