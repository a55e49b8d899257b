#pragma once

#include "gpu/cuda.h"
#include "gpu/cuda_library.h"

namespace berth::gpu {

// Has the card with that handle compute 65,536 numbers from a random seed, and checks each of them. It sets `kernel`
// and `kernel_problem` in `device`. What it allocates is freed when the probe process ends.
void run_test_kernel(const Cuda& cuda, int handle, CudaDevice& device);

}  // namespace berth::gpu
