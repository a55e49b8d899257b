#include "queue/supervisor/share_variables.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "model/grant.h"
#include "sys/environment.h"

namespace berth::queue {
namespace {

// This lists the variables that berth has set, so that a job which is submitted from inside another does not take them
// for its owner's own.
constexpr std::string_view kListVariable = "BERTH_SHARE_VARIABLES";
// A process's CUDA context counts towards its share, and the frameworks' limits leave it out.
constexpr Bytes kContext = 512 * kMiB;

// The frameworks take one fraction for all of a process's cards, so it is the largest card's.
double usable_part(const Allocation& allocation) {
  const Bytes share = allocation.resources.gpu_share;
  double part = 1;
  for (const VisibleCard& card : allocation.grants)
    part = std::min(part, part_of(card.gpu, share - std::min(share / 2, kContext)));
  return part;
}

}  // namespace

void tell_frameworks_of_share(const Allocation& allocation, Strings& environment) {
  const std::string inherited(sys::find_variable(environment, kListVariable));
  for (const std::string_view variable : words(inherited)) {
    const auto [name, value] = cut(variable, '=');
    if (sys::find_variable(environment, name) == value) sys::unset_variable(environment, name);
  }
  sys::unset_variable(environment, kListVariable);
  if (allocation.resources.gpu_share == 0) return;

  Strings set;
  const auto offer = [&](std::string_view name, std::string_view other_names, const std::string& value) {
    const auto is_set = [&](std::string_view each) { return !sys::find_variable(environment, each).empty(); };
    if (is_set(name) || std::ranges::any_of(words(other_names), is_set)) return;
    sys::set_variable(environment, name, value);
    set.push_back(fmt::format("{}={}", name, value));
  };
  const std::string part = fmt::format("{:.4f}", std::max(usable_part(allocation), 0.0001));
  // PyTorch has read this variable since 2.10, which is also when it learnt the option. The older variable is no use,
  // because earlier versions fail on an option that they do not know.
  offer("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF PYTORCH_HIP_ALLOC_CONF", "per_process_memory_fraction:" + part);
  // JAX refuses to start if both of these are set.
  offer("XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION", part);
  // TensorFlow has no variable for a size. This keeps it from taking the whole card at its start.
  offer("TF_FORCE_GPU_ALLOW_GROWTH", "", "true");
  offer("BERTH_GPU_SHARE_MIB", "", std::to_string(allocation.resources.gpu_share / kMiB));
  sys::set_variable(environment, kListVariable, join(set, " "));
}

}  // namespace berth::queue
