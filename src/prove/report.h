#pragma once

#include <string>

#include "prove/proof.h"

namespace berth::prove {

// What a bug report needs: the versions in use, and a table with a row for each card of each job.
std::string proof_text(const Proof& proof, bool coloured);
// "5 of 6 jobs proved".
std::string proof_summary(const Proof& proof);

}  // namespace berth::prove
