// The inside of a job of `berth doctor --prove`: it looks at what it was given, and leaves that in a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.h"
#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "gpu/cuda.h"
#include "model/gpu.h"
#include "model/record.h"

namespace berth::prove {

// The first argument of such a job. The others are the proof's folder, the job's place in the proof, the number of
// cards that it asked for, and the engine.
constexpr const char* kObserveVerb = "_prove";
// A job with one card keeps it until this file is in the folder, so that the next job gets another card.
constexpr const char* kReleaseFile = "release";

struct Observation {
  std::string host;
  std::string system;  // The kernel, the C library and NVIDIA's driver.
  Strings granted;     // BERTH_GPU_UUIDS.
  std::optional<std::string> cuda_visible_devices;
  gpu::CudaReport cuda;
  std::vector<Gpu> opened;  // The cards whose device nodes really opened.
  std::string open_problem;
  // On a cluster, the job in its own node's history, which the submitting host may be unable to read.
  std::optional<Record> record_on_node;
  BERTH_FIELDS(host, system, granted, cuda_visible_devices, cuda, opened, open_problem, record_on_node)
};

// Where the job at that place leaves its encoded Observation.
std::string observation_file(const std::string& folder, std::size_t place);

// The body of the job. `arguments` are those after kObserveVerb.
Result<> observe(const Strings& arguments);

// The latest record that this host can see of a job of that engine, if it is no older than `since`.
Result<std::optional<Record>> find_record(std::string_view engine, const std::string& job, const std::string& host,
                                          Time since);

}  // namespace berth::prove
