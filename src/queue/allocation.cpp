#include "queue/allocation.h"

#include "sys/environment.h"

namespace berth::queue {

std::vector<Gpu> cards_of(const std::vector<Grant>& grants) {
  std::vector<Gpu> cards;
  cards.reserve(grants.size());
  for (const Grant& grant : grants) cards.push_back(grant.gpu);
  return cards;
}

void show_cards(const std::vector<Grant>& grants, Strings& environment) {
  Strings names;
  Strings uuids;
  for (const Grant& grant : grants) {
    names.push_back(grant.cuda_name);
    uuids.push_back(grant.gpu.uuid);
  }
  // With no card this is empty, and never unset: unset would mean all of them.
  sys::set_variable(environment, "CUDA_VISIBLE_DEVICES", join(names, ","));
  sys::set_variable(environment, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
  sys::set_variable(environment, "BERTH_GPU_UUIDS", join(uuids, ","));
}

}  // namespace berth::queue
