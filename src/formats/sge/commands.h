// What Grid Engine's own commands accept.
#pragma once

#include "base/options.h"

namespace berth::formats::sge {

const Options& qsub_options();

}  // namespace berth::formats::sge
