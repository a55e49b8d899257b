// A lane is the pair of files that tells cryoSPARC how to send its jobs to an engine.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "setup/files.h"

namespace berth::setup {

// The parts of a lane that depend on the engine. All but the warnings are cryoSPARC's templates.
struct LaneTemplates {
  std::string submit;
  std::string show_job;
  std::string show_job_state;  // It is empty if the engine has no command that prints only the state.
  std::string cancel;
  std::string show_cluster;
  std::string directives;  // The start of the job's script, from its #! line.
  Strings warnings;
};

// What every job of the lane asks for, beside what cryoSPARC states.
struct LaneRequest {
  std::string gpu_type;
  std::optional<Seconds> time_limit;
};

// Returns the templates for any engine that is reached through sbatch. `prefix` goes before each command's name.
LaneTemplates sbatch_lane(const std::string& prefix, const LaneRequest& request);

struct LaneChoices {
  std::string_view engine;
  Result<LaneTemplates> (*templates)(const LaneRequest& request) = nullptr;
  std::string name;
  std::string worker;
  std::string cache;
  LaneRequest request;
};

Result<Setup> cryosparc_setup(const std::string& folder, const LaneChoices& choices);

}  // namespace berth::setup
