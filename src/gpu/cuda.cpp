#include "gpu/cuda.h"

#include <array>
#include <cstdlib>

#include "gpu/cuda_kernel.h"
#include "gpu/cuda_library.h"
#include "model/gpu.h"
#include "sys/spawn.h"
#include "sys/worker.h"

namespace berth::gpu {
namespace {

std::string uuid_text(const std::array<unsigned char, 16>& bytes) {
  std::string text = "GPU";
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", bytes.at(i));
  }
  return text;
}

Result<CudaDevice> describe_cuda_device(const Cuda& cuda, int device) {
  std::array<unsigned char, 16> uuid{};
  // Only the second version, from CUDA 11.4, tells a MIG instance from its card.
  TRY(cuda.call(cuda.has("cuDeviceGetUuid_v2") ? "cuDeviceGetUuid_v2" : "cuDeviceGetUuid", uuid.data(), device));
  constexpr int kLongestText = 255;
  std::array<char, kLongestText + 1> address{};
  std::array<char, kLongestText + 1> name{};
  // The UUID is the identity, and the report stands without these two.
  static_cast<void>(cuda.call("cuDeviceGetPCIBusId", address.data(), kLongestText, device));
  static_cast<void>(cuda.call("cuDeviceGetName", name.data(), kLongestText, device));
  return CudaDevice{.uuid = uuid_text(uuid), .pci = normalise_pci(address.data()).value_or(""), .model = name.data()};
}

Result<> list_cuda_devices(const Cuda& cuda, const KernelChoice& run_kernel_on, CudaReport& report) {
  constexpr int kNoDevice = 100;
  constexpr int kInvalidDevice = 101;  // CUDA_VISIBLE_DEVICES names a card twice.
  if (int version = 0; cuda.call("cuDriverGetVersion", &version))
    report.version = fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  Result<> started = cuda.call("cuInit", 0U);
  if (!started && (started.error().code == kNoDevice || started.error().code == kInvalidDevice)) return {};
  TRY(std::move(started));

  int count = 0;
  TRY(cuda.call("cuDeviceGetCount", &count));
  std::vector<int> handles;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    TRY(cuda.call("cuDeviceGet", &handles.emplace_back(), ordinal));
    report.devices.push_back(TRY(describe_cuda_device(cuda, handles.back())));
  }
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (run_kernel_on && run_kernel_on(report.devices[i], report.devices))
      run_test_kernel(cuda, handles[i], report.devices[i]);
  }
  return {};
}

CudaReport ask_cuda_in_this_process(const KernelChoice& run_kernel_on) {
  sys::set_process_name("berth-probe");
  // The driver compiles the test kernel, and would keep the result in the user's home.
  ::setenv("CUDA_CACHE_DISABLE", "1", 1);
  ::unsetenv("CUDA_DISABLE_PTX_JIT");
  void* const library = ::dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) return {.problem = ::dlerror()};
  CudaReport report{.installed = true};
  if (const Result<> listed = list_cuda_devices(Cuda(library), run_kernel_on, report); !listed)
    report.problem = listed.error().message;
  return report;
}

}  // namespace

bool CudaDevice::is(std::string_view other_uuid) const {
  return same_but_for_case(cut(uuid, '-').second, cut(other_uuid, '-').second);
}

CudaReport ask_cuda(Millis patience, const KernelChoice& run_kernel_on) {
  const Result<std::string> answer =
      sys::within(patience, [&]() -> Result<std::string> { return encode(ask_cuda_in_this_process(run_kernel_on)); });
  if (!answer) return {.installed = true, .problem = answer.error().message};
  return decode<CudaReport>(*answer).value_or(CudaReport{.installed = true, .problem = "its answer was cut short"});
}

}  // namespace berth::gpu
