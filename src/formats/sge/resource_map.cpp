#include "formats/sge/resource_map.h"

#include "model/gpu_selector.h"

namespace berth::formats::sge {

Strings ids_in_map(std::string_view capacity) {
  Strings ids;
  for (const std::string_view word : words(cut(cut(capacity, '(').second, ')').first)) {
    const auto first = to_number<std::uint8_t>(cut(word, '-').first);
    const auto last = to_number<std::uint8_t>(cut(word, '-').second);
    if (!first || !last) {
      ids.emplace_back(word);
      continue;
    }
    for (unsigned id = *first; id <= *last; ++id) ids.push_back(std::to_string(id));
  }
  return ids;
}

std::optional<std::string> id_of_card(const Gpu& card, const Strings& ids) {
  for (const std::string& id : ids) {
    const bool is_selector = id.starts_with("GPU-") || id.starts_with("MIG-") || id.starts_with("/");
    const std::string ending = id.substr(id.find_last_not_of("0123456789") + 1);
    const Result<GpuSelector> selector = parse_gpu_selector(is_selector ? id : ending);
    if (selector && selector->matches(card)) return id;
  }
  return std::nullopt;
}

}  // namespace berth::formats::sge
