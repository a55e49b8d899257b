#include "gpu/visibility.h"

#include <algorithm>

namespace berth::gpu {
namespace {

const Gpu* card_named(std::string_view entry, const std::vector<Gpu>& openable) {
  if (entry.starts_with("GPU-")) {
    const auto has_prefix = [&](const Gpu& card) { return card.uuid.starts_with(entry); };
    return std::ranges::count_if(openable, has_prefix) == 1 ? &*std::ranges::find_if(openable, has_prefix) : nullptr;
  }
  // It is read as strtoul would: "1gpu" is 1.
  const auto number = to_number<std::size_t>(leading_digits(entry));
  return number && *number < openable.size() ? &openable[*number] : nullptr;
}

}  // namespace

Visibility visible_cards(std::string_view list, const std::vector<Gpu>& openable) {
  Visibility visible;
  for (const std::string_view entry : split(list, ',')) {
    const Gpu* const card = card_named(trim(entry), openable);
    const bool is_repeated = card != nullptr && std::ranges::count(visible.cards, *card) > 0;
    if (is_repeated) visible.cards.clear();
    if (card == nullptr || is_repeated) {
      visible.bad_entry = trim(entry);
      break;
    }
    visible.cards.push_back(*card);
  }
  return visible;
}

}  // namespace berth::gpu
