#pragma once

#include <deque>

#include "check/findings.h"
#include "check/site.h"
#include "queue/home.h"

namespace berth::engines::slurm {

// See Diagnosis::examine_hooks.
bool examine_hooks(const queue::Home& home, const std::deque<check::Site>& sites, check::Findings& out);

}  // namespace berth::engines::slurm
