#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "model/gpu.h"
#include "model/gpu_use.h"
#include "model/meter.h"
#include "model/record.h"

namespace berth::health {

// A cluster's node has no daemon of berth's, so whoever looks at its cards leaves in health/HOST.use what they were
// doing, and what each running job has used so far. `folder` is the home's health folder.

Result<> save_readings(const std::string& folder, const std::string& host, const std::map<std::string, GpuUse>& use,
                       std::span<const Record> running);

// For a job that has ended on its record's host. It only reads that one small file.
GpuUsage usage_of(const std::string& folder, const Record& record);

// To the cards of the hosts whose files are here, and recent.
void add_readings(const std::string& folder, Seconds idle_after, std::vector<GpuStatus>& cards);

}  // namespace berth::health
