#include "prove/report.h"

#include <algorithm>
#include <set>

#include "base/table.h"
#include "base/version.h"
#include "prove/verdict.h"

namespace berth::prove {
namespace {

Table::Field verdict_cell(const Proof& proof, const Trial& trial) {
  const std::vector<Finding> findings = judge_trial(proof, trial);
  const auto has = [&](Severity severity) { return std::ranges::count(findings, severity, &Finding::severity) > 0; };
  if (has(Severity::kError)) return {"FAILED", Colour::kRed};
  if (has(Severity::kWarning)) return {"not proved", Colour::kYellow};
  return {"proved", Colour::kGreen};
}

std::string_view kernel_word(gpu::KernelResult result) {
  switch (result) {
    case gpu::KernelResult::kRight: return "right";
    case gpu::KernelResult::kWrong: return "WRONG";
    case gpu::KernelResult::kFailed: return "FAILED";
    case gpu::KernelResult::kNotTried: break;
  }
  return "not run";
}

// Takes out the item that `matches`, or else the first one. Gives nothing if there is none.
template <class Item, class Matches>
std::optional<Item> take_match(std::vector<Item>& items, Matches matches) {
  if (items.empty()) return std::nullopt;
  auto found = std::ranges::find_if(items, matches);
  if (found == items.end()) found = items.begin();
  Item item = std::move(*found);
  items.erase(found);
  return item;
}

// Each row has one card as it was granted, used and recorded. Cards that agree share a row.
void add_rows(const Proof& proof, const Trial& trial, const Observation& seen, Table& table) {
  Strings granted = seen.granted;
  std::vector<gpu::CudaDevice> used = seen.cuda.devices;
  std::vector<Gpu> recorded = trial.record ? trial.record->gpus : std::vector<Gpu>();
  const std::string others =
      fmt::format("{} ({})", seen.open_problem.empty() ? std::to_string(other_cards_opened(trial).size()) : "unknown",
                  claimed_isolation(proof, trial));
  do {
    const std::string uuid = take_match(granted, [](const std::string& /*any*/) { return true; }).value_or("");
    const auto device = take_match(used, [&](const gpu::CudaDevice& each) { return each.is(uuid); });
    const auto card = take_match(recorded, [&](const Gpu& each) { return each.uuid == uuid; });
    const auto shown = [&](bool is_known, const std::string& its_uuid) -> std::string {
      if (!is_known) return "unknown";
      return its_uuid.empty() ? "none" : short_uuid(its_uuid);
    };
    std::string used_uuid = device ? device->uuid : "";
    if (device && device->is(uuid)) used_uuid = uuid;  // With the right prefix for a MIG instance.
    table.add({{trial.job},
               {seen.host},
               {seen.cuda_visible_devices ? quote(*seen.cuda_visible_devices) : "unset"},
               {shown(trial.cards == 0 || !seen.granted.empty(), uuid)},
               {shown(seen.cuda.works(), used_uuid)},
               {shown(trial.record && (!card || !card->uuid.empty()), card ? card->uuid : "")},
               {device ? std::string(kernel_word(device->kernel)) : ""},
               {others},
               verdict_cell(proof, trial)});
  } while (!granted.empty() || !used.empty() || !recorded.empty());
}

// One line for each host, and one for each of its cards that a job had.
std::string describe_hosts(const Proof& proof) {
  std::set<std::string> lines;
  for (const Trial& trial : proof.trials) {
    if (!trial.seen) continue;
    const Observation& seen = *trial.seen;
    if (trial.cards > 0)
      lines.insert(fmt::format("{}: {}, CUDA {}", seen.host, seen.system,
                               seen.cuda.version.empty() ? "unknown" : seen.cuda.version));
    for (const Gpu& card : trial.record ? trial.record->gpus : std::vector<Gpu>()) {
      const std::string node = card.minor ? fmt::format("/dev/nvidia{}", *card.minor) : "no known node";
      lines.insert(fmt::format("{}: {} at {}, {}, {}", seen.host, node, card.pci, card.uuid, card.model));
    }
  }
  std::string text;
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text;
}

}  // namespace

std::string proof_text(const Proof& proof, bool coloured) {
  const std::string heading = fmt::format("berth {}, with the engine {}\n", version(), proof.status.engine);
  if (proof.trials.empty()) return heading + "\n";
  Table table({"JOB", "HOST", "VISIBLE", "GRANTED", "CUDA USED", "HISTORY", "KERNEL", "OTHERS OPEN", "VERDICT"});
  for (const Trial& trial : proof.trials) {
    if (trial.seen) {
      add_rows(proof, trial, *trial.seen, table);
    } else {
      table.add({{trial.job}, {trial.host}, {}, {}, {}, {}, {}, {}, verdict_cell(proof, trial)});
    }
  }
  return fmt::format("{}{}\n{}\n", heading, describe_hosts(proof), table.render(coloured));
}

std::string proof_summary(const Proof& proof) {
  const auto proved =
      std::ranges::count_if(proof.trials, [&](const Trial& trial) { return !has_faults(judge_trial(proof, trial)); });
  return fmt::format("{} of {} proved", proved, count_of(proof.trials.size(), "job"));
}

}  // namespace berth::prove
