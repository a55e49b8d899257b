#include "queue/allocation.h"

#include "support.h"
#include "sys/environment.h"

namespace berth::queue {
namespace {

TEST(Allocation, RocmsVariablesDoNotStack) {
  const auto told = [](const std::vector<VisibleCard>& grants, Company company) {
    Strings environment = {"HIP_VISIBLE_DEVICES=5", "GPU_DEVICE_ORDINAL=5"};
    show_cards(grants, environment, company);
    return fmt::format("{}|{}|{}|{}", sys::find_variable(environment, "ROCR_VISIBLE_DEVICES"),
                       sys::find_variable(environment, "HIP_VISIBLE_DEVICES"),
                       sys::find_variable(environment, "CUDA_VISIBLE_DEVICES"),
                       sys::find_variable(environment, "GPU_DEVICE_ORDINAL"));
  };
  const VisibleCard amd{.gpu = {.make = Make::kAmd}, .cuda_name = "GPU-b"};
  EXPECT_EQ(told({amd}, Company::kAmd), "GPU-b|0|0|");
  EXPECT_EQ(told({amd}, Company::kAmdAndOpenNvidia), "GPU-b|0||");
  EXPECT_EQ(told({{.cuda_name = "2"}}, Company::kAmdAndOpenNvidia), "||2|");
}

}  // namespace
}  // namespace berth::queue
