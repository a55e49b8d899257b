// What `berth setup` writes, and what its targets share.
#pragma once

#include <string>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "engines/sge/hooks.h"
#include "model/gpu.h"
#include "queue/home.h"

namespace berth::engines {

struct SetupFile {
  std::string name;
  std::string text;
  bool is_program = false;
};

struct Setup {
  std::vector<SetupFile> files;
  std::string next_steps;
  Strings warnings;
};

// For this program and the BERTH_HOME in force. `folder` is where the files will be.
Result<Setup> service_setup(const std::string& folder);
Result<Setup> slurm_setup(const std::string& folder, const std::vector<GpuStatus>& cards);

Result<Setup> sge_setup(const std::string& folder, const sge::Wanted& wanted);
Result<Setup> slurm_commands_setup(const std::string& folder, std::string_view commands);
struct LaneChoices {
  std::string engine;
  std::string name;
  std::string worker;
  std::string cache;
};
Result<Setup> cryosparc_setup(const std::string& folder, const LaneChoices& choices);
// From --host, --resource and --per.
Result<sge::Wanted> read_wanted(const Arguments& arguments);

// The units that are installed with berth, which find it wherever that is, and a berth.toml to start from.
std::vector<SetupFile> packaged_files();

std::vector<SetupFile> sync_units(const std::string& program, const queue::Home& home, const Strings& variables);
// What every node of a cluster needs for `history sync`, which is run with these variables.
std::vector<SetupFile> history_files(const queue::Home& home, std::string_view engine, const Strings& variables);
// What a grid gateway adds to a job that asks for GPUs.
SetupFile blahp_file_for_slurm();
SetupFile blahp_file_for_sge(const std::string& folder, const std::string& resource);

// BERTH_HOME, or else the system's. Fails if its path, or this program's, cannot stand in a systemd unit.
Result<queue::Home> home_to_set_up();
std::string shell_word(std::string_view text);
// For a file that root will run.
void warn_if_replaceable(const std::string& path, Setup& setup);

}  // namespace berth::engines
