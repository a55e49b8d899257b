#pragma once

#include "base/text.h"

namespace berth::cli {

// Takes the arguments after the program's name, and returns the exit code.
int main(Strings arguments);

}  // namespace berth::cli
