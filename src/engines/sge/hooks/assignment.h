#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "engines/sge/claims.h"
#include "formats/sge/active_job.h"
#include "isolate/confinement.h"
#include "queue/home.h"
#include "sys/fd.h"

namespace berth::engines::sge {

// Giving a job its cards, and a cgroup that lets it open no others.

struct Assignment {
  Claim claim;
  bool is_first = true;  // No other task of the job runs on this host.
  Strings variables;
  Strings denied_files;  // Those of the other cards, if the job is confined.
  std::vector<sys::Fd> card_locks;
  isolate::Confinement confinement;
};

// The error's code is EBUSY if too few cards are free, which may be otherwise later or elsewhere.
Result<Assignment> assign(const queue::Home& home, const std::string& folder, const formats::sge::ActiveJob& job);

}  // namespace berth::engines::sge
