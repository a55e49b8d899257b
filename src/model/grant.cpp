#include "model/grant.h"

namespace berth {

double part_of(const Gpu& card, Bytes share) {
  const Bytes size = nominal_memory(card).value_or(0);
  return share == 0 || share >= size ? 1 : static_cast<double>(share) / static_cast<double>(size);
}

const Grant::Card* Grant::find(const std::string& uuid) const {
  for (const Card& card : cards) {
    if (card.gpu.uuid == uuid) return &card;
  }
  return nullptr;
}

std::optional<Fraction> Grant::share() const {
  if (cards.empty() || cards.front().share == 0) return std::nullopt;
  double sum = 0;
  for (const Card& card : cards) sum += card.part();
  return Fraction::of(sum / static_cast<double>(cards.size()));
}

std::vector<Gpu> Grant::gpus() const {
  std::vector<Gpu> all;
  all.reserve(cards.size());
  for (const Card& card : cards) all.push_back(card.gpu);
  return all;
}

}  // namespace berth
