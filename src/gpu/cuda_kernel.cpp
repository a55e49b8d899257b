#include "gpu/cuda_kernel.h"

#include <array>
#include <vector>

#include "sys/host.h"

namespace berth::gpu {
namespace {

// Thread i stores i * i + seed. The driver compiles PTX for whichever card it has, from Maxwell on.
constexpr const char* kKernelPtx = R"ptx(.version 4.0
.target sm_50
.address_size 64

.visible .entry berth_squares(.param .u64 results, .param .u32 seed)
{
  .reg .u32 %block, %width, %thread, %index, %value;
  .reg .u64 %base, %address;

  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %index, %block, %width, %thread;
  ld.param.u32 %value, [seed];
  mad.lo.u32 %value, %index, %index, %value;
  ld.param.u64 %base, [results];
  cvta.to.global.u64 %base, %base;
  mad.wide.u32 %address, %index, 4, %base;
  st.global.u32 [%address], %value;
  ret;
}
)ptx";

Result<std::vector<std::uint32_t>> compute_squares(const Cuda& cuda, int handle, std::uint32_t seed) {
  constexpr unsigned kBlocks = 256;
  constexpr unsigned kThreads = 256;
  std::vector<std::uint32_t> results(std::size_t{kBlocks} * kThreads);
  const std::size_t size = results.size() * sizeof(std::uint32_t);
  void* context = nullptr;
  void* module = nullptr;
  void* function = nullptr;
  unsigned long long memory = 0;
  TRY(cuda.call("cuDevicePrimaryCtxRetain", &context, handle));
  TRY(cuda.call("cuCtxSetCurrent", context));
  TRY(cuda.call("cuModuleLoadData", &module, kKernelPtx));
  TRY(cuda.call("cuModuleGetFunction", &function, module, "berth_squares"));
  TRY(cuda.call("cuMemAlloc_v2", &memory, size));
  std::array<void*, 2> parameters = {&memory, &seed};
  void* const default_stream = nullptr;
  void** const no_extras = nullptr;
  const unsigned shared_memory = 0;
  TRY(cuda.call("cuLaunchKernel", function, kBlocks, 1U, 1U, kThreads, 1U, 1U, shared_memory, default_stream,
                parameters.data(), no_extras));
  TRY(cuda.call("cuCtxSynchronize"));
  TRY(cuda.call("cuMemcpyDtoH_v2", results.data(), memory, size));
  return results;
}

}  // namespace

void run_test_kernel(const Cuda& cuda, int handle, CudaDevice& device) {
  // With a new seed each time, what an earlier run left in the card's memory cannot pass for a result.
  const auto seed = static_cast<std::uint32_t>(sys::random_number());
  const Result<std::vector<std::uint32_t>> results = compute_squares(cuda, handle, seed);
  if (!results) {
    device.kernel = KernelResult::kFailed;
    device.kernel_problem = results.error().message;
    return;
  }
  std::size_t wrong = 0;
  for (std::uint32_t i = 0; i < results->size(); ++i) {
    if ((*results)[i] != (i * i) + seed) ++wrong;
  }
  device.kernel = wrong == 0 ? KernelResult::kRight : KernelResult::kWrong;
  if (wrong > 0) device.kernel_problem = fmt::format("it got {} of {} numbers wrong", wrong, results->size());
}

}  // namespace berth::gpu
