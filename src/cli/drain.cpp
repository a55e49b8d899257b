#include "cli/verb.h"
#include "model/gpu_selector.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

bool is_faulty(GpuHealth health) {
  return health != GpuHealth::kOk && health != GpuHealth::kDrained && health != GpuHealth::kNodeDown &&
         health != GpuHealth::kSplit;
}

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

template <bool Drains>
Result<int> set_drained(const Arguments& arguments) {
  if (arguments.operands.empty()) return bad_input("name a card").help("`berth gpus` lists them");
  const auto engine = TRY(engine_for(arguments));
  const std::vector<GpuStatus> all = TRY(engine->drainable_gpus());
  std::vector<GpuStatus> cards;
  for (const std::string& id : arguments.operands) cards.push_back(TRY(card_named(id, all)));
  const std::string reason = arguments.last("reason").value_or("no reason was given");
  for (const GpuStatus& status : cards) {
    const std::string name = name_cards({status.gpu});
    TRY(engine->set_drained(status.gpu, Drains ? std::optional(reason) : std::nullopt));
    if (Drains) {
      sys::tell(fmt::format("{} gets no more jobs{}", name,
                            status.job.empty() ? "" : fmt::format("; job {} runs on", status.job)));
    } else if (!is_faulty(status.gpu.health)) {
      sys::tell(fmt::format("{} is in service", name));
    } else {
      sys::tell(fmt::format("{} is no longer drained, but at the last look it was still {}", name, status.state()));
    }
  }
  return 0;
}

}  // namespace

Verb drain_verb() {
  return {
      .usage = "[OPTIONS] ID...",
      .details =
          R"(A job that has the card runs on. The card stays out of service, through reboots, until `berth resume`. On Grid Engine,
run this on the card's host. Slurm cannot do without one card, so there it drains the whole node.

  berth drain GPU-9192cec0 --reason "fails a third of its jobs"
)",
      .options = {{"reason", 'r', "TEXT", "why, for `berth gpus` and `berth why` to show"}, engine_option()},
      .run = set_drained<true>};
}

Verb resume_verb() {
  return {.usage = "[OPTIONS] ID...",
          .details =
              "This undoes `berth drain`, and the drain that a hardware fault causes.\n\n  berth resume GPU-9192cec0\n",
          .options = {engine_option()},
          .run = set_drained<false>};
}

}  // namespace berth::cli
