#include "cli/card_names.h"
#include "cli/verb.h"
#include "sys/host.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

bool is_faulty(GpuHealth health) {
  return health != GpuHealth::kOk && health != GpuHealth::kDrained && health != GpuHealth::kNodeDown &&
         health != GpuHealth::kSplit;
}

// On a cluster these are only this host's, so that a slip cannot empty the cluster. A card that a hardware fault has
// drained keeps that reason, and comes back only if it is named.
template <bool Drains>
Result<std::vector<GpuStatus>> all_cards_here(const engines::Engine& engine, std::vector<GpuStatus> cards) {
  const std::string host = sys::host_name();
  std::erase_if(cards, [&](const GpuStatus& each) {
    return !engine.runs_jobs_here() && cut(each.gpu.host, '.').first != cut(host, '.').first;
  });
  if (cards.empty()) return fail("--all means this host's cards, and it has none").help("`berth gpus` lists them");
  std::erase_if(cards, [&](const GpuStatus& each) {
    if (!Drains && each.is_drained_by_fault && each.gpu.parent.empty())
      sys::tell(fmt::format("{} stays drained until it is named: {}", name_cards({each.gpu}), each.drain_reason));
    return !each.gpu.parent.empty() || (engine.runs_jobs_here() && each.gpu.uuid.empty()) || each.is_drained_by_fault ||
           each.drain_reason.empty() != Drains;
  });
  return cards;
}

template <bool Drains>
Result<int> set_drained(const Arguments& arguments) {
  if (arguments.operands.empty() != arguments.has("all"))
    return bad_input("name a card, or give --all").help("`berth gpus` lists them");
  const auto engine = TRY(engine_for(arguments));
  const std::vector<GpuStatus> all = TRY(engine->drainable_gpus());
  std::vector<GpuStatus> cards;
  if (arguments.has("all")) cards = TRY(all_cards_here<Drains>(*engine, all));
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
      .usage = "[OPTIONS] ID... | --all",
      .details =
          R"(A job that has the card runs on. The card stays out of service, through reboots, until `berth resume`. On Grid Engine,
run this on the card's host. Slurm cannot do without one card, so there it drains the whole node.

  berth drain GPU-9192cec0 --reason "fails a third of its jobs"
)",
      .options = {{"reason", 'r', "TEXT", "why, for `berth gpus` and `berth why` to show"},
                  {.name = "all", .help = "every card of this host", .generation = 1},
                  engine_option()},
      .run = set_drained<true>};
}

Verb resume_verb() {
  return {.usage = "[OPTIONS] ID... | --all",
          .details =
              "This undoes `berth drain`, and the drain that a hardware fault causes.\n\n  berth resume GPU-9192cec0\n",
          .options = {{.name = "all",
                       .help = "every card of this host, but those that a fault has drained",
                       .generation = 1},
                      engine_option()},
          .run = set_drained<false>};
}

}  // namespace berth::cli
