// What is wrong with this host's cards, or with a job's view of them.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "check/catalogue.h"
#include "check/findings.h"
#include "check/site.h"
#include "gpu/cuda.h"
#include "gpu/nvml.h"
#include "isolate/confinement.h"
#include "model/gpu.h"

namespace berth::doctor {

using check::Findings;

struct Machine {
  std::string root;  // Goes before every path, so that tests can stand in a folder for the machine.
  std::vector<Gpu> cards;
  gpu::NvmlReport nvml;
  gpu::CudaReport cuda;           // CUDA is asked only inside a job.
  bool is_for_jobs_only = false;  // berth.toml has cards_for_jobs_only.
};

void examine_driver(const Machine& machine, Findings& out);
void examine_confinement(const isolate::ConfinementSettings& settings, Findings& out);
// `warning` says that the engine's installed release is one that berth does not know.
void report_unknown_release(const Error& warning, Findings& out);
void examine_gres_conf(const Machine& machine, const check::Site& site, Findings& out);
void examine_sync_timer(Findings& out);
void examine_backlog(const std::string& spool_folder, Findings& out);

bool is_in_job(const Strings& environment);
// Returns a line such as "Slurm job 12: 4 granted, 4 can be opened, 3 visible".
std::string examine_job(const Machine& machine, const Strings& environment, Findings& out);
// A line with the card behind each ordinal, or with why CUDA could not be asked.
std::string what_cuda_says(const gpu::CudaReport& cuda);

check::Chapter driver_chapter();
check::Chapter engine_chapter();
check::Chapter job_chapter();

}  // namespace berth::doctor
