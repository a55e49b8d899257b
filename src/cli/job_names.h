// The jobs that a command line names. Slurm's SLUIDs are turned into numbers here, so no engine sees one.
#pragma once

#include "base/options.h"
#include "engines/engine.h"
#include "engines/slurm/sluids.h"

namespace berth::cli {

// It fails on any engine but Slurm.
Result<engines::slurm::JobRun> run_named(const engines::Engine& engine, const std::string& sluid);

// What is not a SLUID stays as it is. The SLUID of an earlier run is refused, since a number means the latest.
Result<std::string> numbered(const engines::Engine& engine, const std::string& job);
Result<Strings> numbered(const engines::Engine& engine, Strings jobs);
// It does the same within the values of --after and --dependency.
Result<std::vector<GivenOption>> with_numbered_dependencies(const engines::Engine& engine,
                                                            std::vector<GivenOption> options);

}  // namespace berth::cli
