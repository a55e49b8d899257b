#include <unistd.h>

#include "check/site_rules.h"
#include "doctor/doctor.h"
#include "formats/slurm/gres.h"
#include "isolate/confinement.h"
#include "sys/users.h"

namespace berth::doctor {

check::Chapter engine_chapter() {
  return R"rules(
# `berth doctor` on a host
== no-confinement
berth's own queue cannot keep jobs from each other's cards here. That takes root, and cgroup v2 with BPF or the v1
devices controller.
== unknown-engine-release
The installed Slurm or Grid Engine is a release that berth does not know. New releases have changed the order of cards,
the units of times and the cgroups of jobs without saying so.
== gres-conf-against-cards
This host's Slurm records do not describe its cards: one is left out, one is not there, or its type is another model's.
== hook-not-called
berth's hooks are set up for this node, but the engine does not run one of them, or jobs are running here that they did
not record.
== sync-stopped
berth-sync.timer is not running, so nothing moves this node's records into history. Ignore this where cron does that.
== spool-backlog
Records of ended jobs have been in this node's spool for more than five minutes. They are safe there, but other hosts do
not see them, and without slurmdbd Slurm has forgotten how those jobs ended.
)rules";
}

namespace {

namespace slurm = formats::slurm;

const Gpu* card_at(const Machine& machine, std::string_view file) {
  const auto found = std::ranges::find_if(
      machine.cards, [&](const Gpu& card) { return card.minor && file == fmt::format("/dev/nvidia{}", *card.minor); });
  return found == machine.cards.end() ? nullptr : &*found;
}

void compare_records(const Machine& machine, const slurm::NodeCards& listed, formats::Span declaration, Findings& out) {
  for (const slurm::Card& each : listed.cards) {
    const Gpu* const card = card_at(machine, each.file);
    const std::string_view type = each.record->type;
    if (card == nullptr && each.file.starts_with("/dev/nvidia")) {
      out.error("gres-conf-against-cards", each.record->file->span, "the driver has no card for {}", each.file)
          .help("`berth gpus` shows each card's minor number");
    } else if (card != nullptr && !card->model.empty() && !is_of_type(card->model, type) &&
               type.find_first_of("0123456789") != std::string_view::npos && !each.record->is_one_device()) {
      out.warn("gres-conf-against-cards", place_of(each.record->line->find("Type")), "{} is called {}, and is {}",
               each.file, type, card->model)
          .help("minor numbers are not nvidia-smi's indices; `berth gpus` shows both");
    }
  }
  Strings left_out;
  for (const Gpu& card : machine.cards) {
    const auto names_it = [&](const slurm::Card& each) { return card_at(machine, each.file) == &card; };
    if (card.minor && std::ranges::none_of(listed.cards, names_it))
      left_out.push_back(fmt::format("/dev/nvidia{}", *card.minor));
  }
  if (left_out.empty()) return;
  std::ranges::sort(left_out);
  const std::string_view them = left_out.size() == 1 ? "it" : "them";
  out.warn("gres-conf-against-cards", listed.cards.empty() ? declaration : listed.cards.back().record->file->span,
           "Slurm does not have {0}, so no job can ask for {1} and every job can open {1}", join(left_out, ", "), them)
      .related(declaration, "the node's count")
      .help("list {0} in gres.conf, and count {0} in Gres=", them);
}

}  // namespace

void examine_confinement(const isolate::ConfinementSettings& settings, Findings& out) {
  const Result<isolate::Confinement> found =
      isolate::find_confinement(settings, fmt::format("berth-doctor-{}", ::getpid()));
  if (found && found->top.confines()) {
    found->top.remove_if_unused();
  } else if (!sys::is_root()) {
    out.note("no-confinement", {},
             "a queue of this user's own steers jobs by CUDA_VISIBLE_DEVICES, and cannot confine them")
        .help("to confine them, have root run the queue as a service: see `berth setup --help`");
  } else {
    out.warn("no-confinement", {}, "jobs cannot be confined: {}", found ? found->why_none : found.error().message)
        .help("mount cgroup v2 writable; in a container, that takes privilege");
  }
}

void report_unknown_release(const Error& warning, Findings& out) {
  out.warn("unknown-engine-release", {}, "{}", warning.message).help("{}", warning.help);
}

void examine_gres_conf(const Machine& machine, const check::Site& site, Findings& out) {
  if (!site.slurm) return;
  const auto driven = static_cast<std::uint64_t>(
      std::ranges::count_if(machine.cards, [](const Gpu& card) { return card.minor.has_value(); }));
  for (const std::string& node : check::own_node_names(*site.slurm)) {
    const slurm::NodeLine& line = site.slurm->line_of(node);
    const formats::Span declaration = line.declaration();
    const slurm::GresRecords records = site.gres ? site.gres->records_of(node) : slurm::GresRecords();
    const std::uint64_t declared = count_gres(line.gres, "gpu");
    const bool has_mig = std::ranges::any_of(line.gres, slurm::is_mig_type, &Gres::type);
    if (slurm::autodetect_of(records) == nullptr) {
      compare_records(machine, slurm::match_cards(line.gres, records), declaration, out);
    } else if (declared != driven && !has_mig && driven > 0) {
      out.add(declared > driven ? Severity::kError : Severity::kWarning, "gres-conf-against-cards", declaration,
              "slurm.conf declares {}, and the driver has {}", count_of(declared, "GPU"), driven)
          .help("correct the count, or find the missing card");
    }
  }
}

}  // namespace berth::doctor
