#include "model/grant.h"

namespace berth {

const Grant::Card* Grant::find(const std::string& uuid) const {
  for (const Card& card : cards) {
    if (card.gpu.uuid == uuid) return &card;
  }
  return nullptr;
}

std::vector<Gpu> Grant::gpus() const {
  std::vector<Gpu> all;
  all.reserve(cards.size());
  for (const Card& card : cards) all.push_back(card.gpu);
  return all;
}

}  // namespace berth
