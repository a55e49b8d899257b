// Keeping this process's descriptors from the processes that it starts.
#pragma once

#include <vector>

namespace berth::sys {

// The descriptors from `first` upwards that are open now.
std::vector<int> open_descriptors_from(int first);
// Closes every descriptor from `first` upwards.
void close_descriptors_from(int first);

}  // namespace berth::sys
