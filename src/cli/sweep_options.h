// The options of `submit` that make a sweep.
#pragma once

#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "model/request.h"
#include "model/sweep.h"

namespace berth::cli {

Options sweep_options();

// Reads the files now. The sweep is empty if no option asks for one.
Result<Sweep> read_sweep(const Arguments& arguments);

// The --array that runs the sweep. The user's own may choose among its tasks, or give only the throttle, as in "%4".
Result<GivenOption> array_option_for(const Sweep& sweep, const Arguments& arguments);

// The program that runs each line of --commands.
Strings shell_for_lines();

// A parameter that nothing mentions is probably misspelt somewhere.
void tell_of_unused_parameters(const Request& request, const Work& work);

}  // namespace berth::cli
