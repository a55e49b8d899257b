#include "queue/allocation.h"

#include "sys/environment.h"
#include "sys/files.h"

namespace berth::queue {

std::vector<Gpu> cards_of(const std::vector<VisibleCard>& grants) {
  std::vector<Gpu> cards;
  cards.reserve(grants.size());
  for (const VisibleCard& grant : grants) cards.push_back(grant.gpu);
  return cards;
}

void hide_inherited_amd_cards(Strings& environment) {
  if (sys::find_variable(environment, "ROCR_VISIBLE_DEVICES").empty() &&
      sys::find_variable(environment, "HIP_VISIBLE_DEVICES").empty())
    return;
  sys::set_variable(environment, "ROCR_VISIBLE_DEVICES", "");
  sys::unset_variable(environment, "HIP_VISIBLE_DEVICES");
}

void show_cards(const std::vector<VisibleCard>& grants, Strings& environment, Company company) {
  Strings names;
  Strings uuids;
  Strings ordinals;
  for (const VisibleCard& grant : grants) {
    ordinals.push_back(std::to_string(names.size()));
    names.push_back(grant.cuda_name);
    uuids.push_back(grant.gpu.uuid);
  }
  // With no card this is empty, and never unset: unset would mean all of them.
  sys::set_variable(environment, "CUDA_VISIBLE_DEVICES", join(names, ","));
  sys::set_variable(environment, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
  sys::set_variable(environment, "BERTH_GPU_UUIDS", join(uuids, ","));
  if (company == Company::kNoAmd) {
    if (!grants.empty()) hide_inherited_amd_cards(environment);
    return;
  }
  const bool is_amd = !grants.empty() && grants.front().gpu.make == Make::kAmd;
  // HIP's list, and CUDA's in its place, count the cards that ROCR's has left.
  sys::set_variable(environment, "ROCR_VISIBLE_DEVICES", is_amd ? join(names, ",") : "");
  sys::unset_variable(environment, "GPU_DEVICE_ORDINAL");
  sys::unset_variable(environment, "HIP_VISIBLE_DEVICES");
  if (!is_amd) return;
  sys::set_variable(environment, "HIP_VISIBLE_DEVICES", join(ordinals, ","));
  sys::set_variable(environment, "CUDA_VISIBLE_DEVICES",
                    company == Company::kAmdAndOpenNvidia ? "" : join(ordinals, ","));
  // verl refuses ROCR's list beside either of the others, and Ray refuses it alone, so it is left out where it would
  // hide nothing. Elsewhere it stays, since programs that do not use HIP read no other.
  if (company == Company::kOnlyOwnCards) sys::unset_variable(environment, "ROCR_VISIBLE_DEVICES");
}

std::optional<Allocation> read_allocation(const std::string& path) {
  const std::string file = sys::read_file(path).value_or("");
  return decode<Allocation>(std::string_view(file).substr(0, struct_size(file)));
}

}  // namespace berth::queue
