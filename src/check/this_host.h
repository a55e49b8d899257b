// The engine that this host is configured for, and its files.
#pragma once

#include "check/site.h"

namespace berth::check {

// Empty if there is none.
std::string find_slurm_conf();
bool has_grid_engine();

// Adds slurm.conf and the files beside it.
Result<> add_slurm_files(Library& library);
// What those files say. It points into the library.
Result<Site> own_slurm_site(Library& library);
// As its commands say.
std::optional<formats::slurm::Release> installed_slurm();
// Adds what `qconf` lists.
Result<> add_grid_engine_listings(Library& library);

}  // namespace berth::check
