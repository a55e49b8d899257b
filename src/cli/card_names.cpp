#include "cli/card_names.h"

#include "model/gpu_selector.h"

namespace berth::cli {

Result<GpuStatus> card_named(const std::string& id, std::vector<GpuStatus> cards) {
  const GpuSelector selector = TRY(parse_gpu_selector(id));
  // A card stands for its parts, and Slurm's own index for one whose other numbers are not known.
  std::erase_if(cards, [&](const GpuStatus& each) {
    Gpu card = each.gpu;
    if (!card.index) card.index = card.slurm_index;
    return !selector.matches(card) || (!card.parent.empty() && !selector.names_part(card));
  });
  if (cards.empty()) return fail("no card here is {}", quote(id)).help("`berth gpus` lists them");
  if (cards.size() > 1)
    return bad_input("{} names {} cards", quote(id), cards.size()).help("give more of a UUID, or HOST:INDEX");
  return cards.front();
}

}  // namespace berth::cli
