// The engine that this host is configured for, and its files.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "check/site.h"
#include "formats/slurm/keys.h"

namespace berth::check {

// Empty if there is none.
std::string find_slurm_conf();
// Whether its files or variables say that this host belongs to a Slurm cluster.
bool has_signs_of_slurm();
// Without such signs, a cluster may still be named in DNS. So where Slurm's commands are installed, and only there, one
// of them is asked. It fails if that has no answer within seconds.
Result<bool> has_slurm();
// A configless login host is sent no gres.conf or cgroup.conf, so their absence says nothing of the cluster. It keeps
// a slurm.conf only if it runs sackd.
bool lacks_node_files();
bool has_grid_engine();

// Adds slurm.conf and the files beside it.
Result<> add_slurm_files(Library& library);
// What those files say. It points into the library.
Result<Site> own_slurm_site(Library& library);
// Adds what `scontrol` lists of the nodes and partitions.
Result<> add_slurm_listings(Library& library);
// As its commands say.
std::optional<formats::slurm::Release> installed_slurm();
// Adds what `qconf` lists.
Result<> add_grid_engine_listings(Library& library);

}  // namespace berth::check
