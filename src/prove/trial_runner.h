// Takes a proof's jobs through an engine, and clears up after them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "engines/engine.h"
#include "prove/proof.h"

namespace berth::prove {

// Submits a command as `berth submit` would with those options, and returns the job's id.
using Submit = std::function<Result<std::string>(std::vector<GivenOption> options, Strings command)>;

// `hosts` limits it to their cards, unless it is empty. It waits for as long as its jobs must. After an interrupt it
// cancels them, and returns what it has.
Result<Proof> run_proof(engines::Engine& engine, const Submit& submit, const Strings& hosts);

}  // namespace berth::prove
