#include "prove/verdict.h"

#include <algorithm>
#include <set>

#include "check/findings.h"

namespace berth::prove {

check::Chapter proof_chapter() {
  return R"rules(
# `berth doctor --prove`
== proved
A note, for a job in which CUDA used the cards that were granted and recorded, and computed correctly on them.
== not-proved
Something could not be tried, so the proof does not pass. CUDA may be missing, or a job may have been refused.
== cuda-against-grant
CUDA gave the job other cards than it was granted, or too few, or too many.
== history-against-job
History does not have the cards that the job had.
== kernel-failed
The test kernel did not run on a card, or computed a wrong result.
== other-cards-open
A job that is said to be confined could open a card that was not its own.
)rules";
}

namespace {

using check::Findings;

constexpr const char* kReportHelp =
    "run `berth doctor` on the host, and `berth check` on a cluster's configuration; if they find nothing, report this "
    "output as a bug";
constexpr const char* kLaterHelp = "run the proof again when that card is free";
constexpr const char* kLimitHelp = "a limit may keep your jobs from running side by side; try as a user who has none";

// A UUID without its "GPU-" or "MIG-", which CUDA does not give.
std::string identity_of(std::string_view uuid) { return lower(cut(uuid, '-').second); }

std::multiset<std::string> identities_of(const Strings& uuids) {
  std::multiset<std::string> identities;
  for (const std::string& uuid : uuids) identities.insert(identity_of(uuid));
  return identities;
}

template <class Card>
Strings uuids_of(const std::vector<Card>& cards) {
  Strings uuids;
  uuids.reserve(cards.size());
  for (const Card& card : cards) uuids.push_back(card.uuid.empty() ? "an unknown card" : card.uuid);
  return uuids;
}

std::string list_or_none(const Strings& uuids) { return uuids.empty() ? "no card" : join(uuids, " and "); }

// "job 12 on n1", or "the job for 2 cards on n1" if it has no id.
std::string subject_of(const Trial& trial) {
  const std::string job = trial.job.empty() ? "the job for " + count_of(trial.cards, "card") : "job " + trial.job;
  return trial.host.empty() ? job : fmt::format("{} on {}", job, trial.host);
}

// Without berth's hooks, a cluster does not say which cards a job has.
bool is_grant_known(const Trial& trial, const Observation& seen) { return trial.cards == 0 || !seen.granted.empty(); }

void judge_cuda(const Trial& trial, const Observation& seen, Findings& out) {
  if (!seen.cuda.installed) {
    out.warn("not-proved", {}, "which cards CUDA uses on {} is not known: {}", seen.host, seen.cuda.problem)
        .help("libcuda.so.1 comes with NVIDIA's driver, in a package such as nvidia-driver-cuda or libnvidia-compute");
    return;
  }
  if (!seen.cuda.works()) {
    out.error("cuda-fails", {}, "CUDA does not work in {}: {}", subject_of(trial), seen.cuda.problem)
        .help("run `berth doctor --host` on {}", seen.host);
    return;
  }
  const Strings used = uuids_of(seen.cuda.devices);
  const bool is_known = is_grant_known(trial, seen);
  if (used.size() != trial.cards || (is_known && identities_of(used) != identities_of(seen.granted))) {
    out.error("cuda-against-grant", {}, "{} asked for {}{}, and CUDA gave it {}; CUDA_VISIBLE_DEVICES was {}",
              subject_of(trial), count_of(trial.cards, "card"),
              seen.granted.empty() ? "" : ", was granted " + list_or_none(seen.granted), list_or_none(used),
              seen.cuda_visible_devices ? quote(*seen.cuda_visible_devices) : "not set")
        .help(kReportHelp);
  }
  for (const gpu::CudaDevice& device : seen.cuda.devices) {
    if (!device.kernel_problem.empty())
      out.error("kernel-failed", {}, "in {}, the kernel failed on {}: {}", subject_of(trial), device.uuid,
                device.kernel_problem)
          .help("if it fails on this card alone, take the card out of service with `berth drain`");
  }
}

void judge_history(const Proof& proof, const Trial& trial, const Observation& seen, Findings& out) {
  const std::string hooks_help = fmt::format("install the hooks of `berth setup {}`", proof.status.engine);
  if (!is_grant_known(trial, seen))
    out.warn("not-proved", {}, "{} was not told the UUIDs of its cards", subject_of(trial)).help(hooks_help);
  if (!trial.record && !trial.record_problem.empty()) {
    out.warn("not-proved", {}, "history cannot be read: {}", trial.record_problem).help("`berth history` says more");
    return;
  }
  if (!trial.record) {
    out.error("history-against-job", {}, "history does not have {}", subject_of(trial))
        .help(proof.is_cluster ? hooks_help : "`berth status` says if history is in trouble");
    return;
  }
  const Strings recorded = uuids_of(trial.record->gpus);
  const std::string note = trial.record->note.empty() ? "" : fmt::format(" ({})", trial.record->note);
  const Strings used = uuids_of(seen.cuda.devices);
  if (seen.cuda.works() && !used.empty() && identities_of(recorded) != identities_of(used)) {
    out.error("history-against-job", {}, "history has {} for {}{}, and CUDA gave it {}", list_or_none(recorded),
              subject_of(trial), note, list_or_none(used))
        .help(kReportHelp);
  } else if (is_grant_known(trial, seen) && identities_of(recorded) != identities_of(seen.granted)) {
    out.error("history-against-job", {}, "history has {} for {}{}, and it was granted {}", list_or_none(recorded),
              subject_of(trial), note, list_or_none(seen.granted))
        .help(kReportHelp);
  }
}

bool is_confinement_claimed(const Proof& proof, const Trial& trial) {
  return claimed_isolation(proof, trial).starts_with("cgroup");
}

void judge_confinement(const Proof& proof, const Trial& trial, const Observation& seen, Findings& out) {
  if (!is_confinement_claimed(proof, trial)) return;
  if (!seen.open_problem.empty())
    out.warn("not-proved", {}, "which cards {} can open is not known: {}", subject_of(trial), seen.open_problem)
        .help("a card may hang; see dmesg on its host");
  Strings others;
  for (const Gpu& card : other_cards_opened(trial))
    others.push_back(
        fmt::format("/dev/nvidia{} ({})", card.minor.value_or(0), card.uuid.empty() ? card.pci : card.uuid));
  if (others.empty()) return;
  out.error("other-cards-open", {}, "{} is said to be confined by {}, and could also open {}", subject_of(trial),
            claimed_isolation(proof, trial), join(others, ", "))
      .help(kReportHelp);
}

std::string why_there_are_no_trials(const std::vector<GpuStatus>& cards) {
  if (cards.empty()) return "the engine has no card";
  if (cards.front().gpu.simulated) return "the cards are simulated";
  return "the engine has no NVIDIA card in service";
}

// The cards that the jobs on a host were granted or used. The local queue's host is "".
std::set<std::string> cards_reached(const Proof& proof, const std::string& host) {
  std::set<std::string> reached;
  for (const Trial& trial : proof.trials) {
    if (!trial.seen || trial.host != host) continue;
    reached.merge(identities_of(trial.seen->granted));
    reached.merge(identities_of(uuids_of(trial.seen->cuda.devices)));
  }
  return reached;
}

// Where no job got as far as a card, its own finding says why.
void judge_unreached_card(const Proof& proof, const GpuStatus& card, Findings& out) {
  const std::string host = proof.is_cluster ? card.gpu.host : "";
  const std::set<std::string> reached = cards_reached(proof, host);
  if (card.gpu.health == GpuHealth::kSplit || reached.contains(identity_of(card.gpu.uuid))) return;
  const std::string name = name_cards({card.gpu}) + (host.empty() ? "" : " of " + host);
  if (card.gpu.make != Make::kNvidia) {
    out.note("not-proved", {}, "{} was left out, since CUDA cannot use it", name)
        .help("the proof covers only NVIDIA's cards");
    return;
  }
  if (!card.is_free()) {
    out.note("not-proved", {}, "{} was left out, since it is {}", name, card.state()).help(kLaterHelp);
    return;
  }
  if (card.gpu.uuid.empty() || reached.empty()) return;
  const auto is_same = [&](const GpuStatus& now) { return now.gpu.uuid == card.gpu.uuid; };
  const auto after = std::ranges::find_if(proof.cards_after, is_same);
  if (after != proof.cards_after.end() && !after->is_free()) {
    out.note("not-proved", {}, "{} was left out, since it became {}", name, after->state()).help(kLaterHelp);
  } else {
    out.warn("not-proved", {}, "{} is free, and the engine gave it to none of the jobs", name).help(kLimitHelp);
  }
}

// A cluster may list its cards without UUIDs, and those can only be counted.
void judge_unnamed_cards(const Proof& proof, Findings& out) {
  std::set<std::string> hosts;
  for (const GpuStatus& card : proof.cards_before) {
    if (card.gpu.uuid.empty() && card.is_free()) hosts.insert(card.gpu.host);
  }
  for (const std::string& host : hosts) {
    const auto is_there = [&](const Trial& trial) { return trial.host == host && trial.cards == 1; };
    const auto free = static_cast<std::size_t>(std::ranges::count_if(proof.trials, is_there));
    const std::size_t reached = cards_reached(proof, host).size();
    if (reached > 0 && reached < free) {
      out.warn("not-proved", {}, "{} had {} free, and the jobs reached only {}", host, count_of(free, "card"), reached)
          .help(kLimitHelp);
    }
  }
}

}  // namespace

std::string claimed_isolation(const Proof& proof, const Trial& trial) {
  if (!trial.record || trial.record->isolation.empty()) return proof.status.isolation;
  // A hook that finds a job unconfined says so in a note. What the engine claims must still be judged.
  const bool was_found_unconfined = trial.record->isolation == "none" && !trial.record->note.empty();
  return was_found_unconfined ? proof.status.isolation : trial.record->isolation;
}

std::vector<Gpu> other_cards_opened(const Trial& trial) {
  if (!trial.seen) return {};
  const Observation& seen = *trial.seen;
  // A MIG instance is opened through its card, and the kernel does not know the UUID of a card that was never used.
  const auto is_granted = [&](const Gpu& card) {
    const auto is_it = [&](const Gpu& own) {
      return std::ranges::count(seen.granted, own.uuid) > 0 && own.pci == card.pci;
    };
    return std::ranges::count(seen.granted, card.uuid) > 0 ||
           (trial.record && std::ranges::any_of(trial.record->gpus, is_it));
  };
  // Without a grant to go by, a job that can open no more cards than it asked for has opened no others.
  if (!is_grant_known(trial, seen) && seen.opened.size() <= trial.cards) return {};
  std::vector<Gpu> others = seen.opened;
  std::erase_if(others, is_granted);
  return others;
}

std::vector<Finding> judge_trial(const Proof& proof, const Trial& trial) {
  Findings out;
  if (!trial.seen) {
    out.warn("not-proved", {}, "{} showed nothing: {}", subject_of(trial), trial.problem)
        .help(proof.is_cluster ? "--partition, --account and --nodelist say where the jobs go"
                               : "`berth why` explains a job or a request");
    return out.finish();
  }
  judge_cuda(trial, *trial.seen, out);
  judge_history(proof, trial, *trial.seen, out);
  judge_confinement(proof, trial, *trial.seen, out);
  if (out.finish().empty()) {
    out.note("proved", {}, "{}: CUDA used {}, as granted and recorded; {}", subject_of(trial),
             list_or_none(trial.seen->granted),
             is_confinement_claimed(proof, trial) ? "no other card could be opened" : "no confinement is claimed")
        .help("nothing needs to be done");
  }
  return out.finish();
}

std::vector<Finding> judge(const Proof& proof) {
  std::vector<Finding> findings;
  for (const Trial& trial : proof.trials) {
    for (Finding& finding : judge_trial(proof, trial)) {
      // What is wrong with a host is said once, and not for each of its jobs.
      if (std::ranges::count(findings, finding.message, &Finding::message) == 0) findings.push_back(std::move(finding));
    }
  }
  Findings out;
  if (proof.trials.empty()) {
    out.warn("not-proved", {}, "no job was run, since {}", why_there_are_no_trials(proof.cards_before))
        .help("`berth gpus` lists the cards, and `berth doctor` examines the driver");
  } else {
    for (const GpuStatus& card : proof.cards_before) judge_unreached_card(proof, card, out);
    judge_unnamed_cards(proof, out);
  }
  append(findings, out.finish());
  return findings;
}

}  // namespace berth::prove
