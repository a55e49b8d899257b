// The rules that compare what a proof's jobs saw with what they were granted and what history has.
#pragma once

#include <string>
#include <vector>

#include "check/catalogue.h"
#include "model/finding.h"
#include "model/gpu.h"
#include "prove/proof.h"

namespace berth::prove {

check::Chapter proof_chapter();

// Errors are disagreements, and warnings are what could not be proved. A job with neither gets one note.
std::vector<Finding> judge_trial(const Proof& proof, const Trial& trial);
// Those of every job, and then those about the cards that no job reached.
std::vector<Finding> judge(const Proof& proof);

// "cgroup2", "cgroup1" or "cgroup" if the job is said to have been confined.
std::string claimed_isolation(const Proof& proof, const Trial& trial);
// Those that the job could open, and that are not its own.
std::vector<Gpu> other_cards_opened(const Trial& trial);

}  // namespace berth::prove
