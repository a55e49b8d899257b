#include "engines/slurm/allocation.h"

#include <algorithm>
#include <utility>

namespace berth::engines::slurm {
namespace {

// A record's note is a list with "; " between its parts.
void add_note(Record& record, std::string note) {
  std::ranges::replace(note, ';', ',');
  record.add_note(note);
}

std::string name_devices(const std::vector<Gpu>& cards) {
  Strings names;
  for (const Gpu& card : cards) {
    const std::string device = card.device_file();
    names.push_back(card.uuid.empty() ? device : fmt::format("{} ({})", card.uuid, device));
  }
  return join(names, ", ");
}

Gpu card_at_index(std::uint32_t index, const Record& record, const NodeFacts& facts) {
  if (index < facts.indexed.cards.size()) return facts.indexed.cards[index];
  return {.host = record.host, .slurm_index = index};
}

// Slurm's own UUID for an index prevails over what the configuration says of it.
void take_uuid(Gpu& card, std::string_view uuid, Record& record, const NodeFacts& facts) {
  if (const auto instance = std::ranges::find(facts.mig_instances, uuid, &Gpu::uuid);
      instance != facts.mig_instances.end()) {
    const Gpu assumed = std::exchange(card, *instance);
    card.slurm_index = assumed.slurm_index;
    return;
  }
  if (!uuid.starts_with("GPU-") || card.uuid == uuid || card.make == Make::kAmd) return;
  if (!card.uuid.empty())
    add_note(record, fmt::format("by the configuration, index {} is {}, but Slurm's own UUID for it is {}",
                                 card.slurm_index.value_or(0), card.uuid, printable(uuid)));
  const std::optional<std::uint32_t> index = card.slurm_index;
  const auto known = std::ranges::find(facts.cards, uuid, &Gpu::uuid);
  if (known != facts.cards.end()) {
    card = *known;
  } else if (!card.uuid.empty()) {
    card = {.host = record.host};
  }
  card.uuid = uuid;
  card.slurm_index = index;
}

void note_unknown_cards(Record& record, std::string_view doubt) {
  record.withdraw_caveat(Caveat::Kind::kUnknownCard);
  if (record.has_every_uuid()) return;
  if (doubt.empty()) doubt = "it has no UUID, or slurm.conf does not have its index";
  record.add_caveat(Caveat::Kind::kUnknownCard, fmt::format(": {}", doubt));
}

void note_instances_as_parents(Record& record, const NodeFacts& facts) {
  record.withdraw_caveat(Caveat::Kind::kMigAsParent);
  const auto stands_for_instance = [&](const Gpu& card) {
    return card.parent.empty() && std::ranges::count(facts.mig_instances, card.minor, &Gpu::minor) > 0;
  };
  if (facts.indexed.has_mig && (facts.mig_instances.empty() || std::ranges::any_of(record.gpus, stands_for_instance)))
    record.add_caveat(Caveat::Kind::kMigAsParent, "");
}

// The instances that the job can open are its own, if they are as many as it was given of that card, or it may have
// more.
void take_open_instances(Record& record, const CardAccess& access, const NodeFacts& facts, bool may_have_more) {
  for (const std::uint32_t minor : facts.indexed.has_mig ? access.open : std::set<std::uint32_t>()) {
    std::vector<Gpu> open = facts.mig_instances;
    std::erase_if(open,
                  [&](const Gpu& each) { return each.minor != minor || !access.open_instances.contains(each.uuid); });
    const auto given = std::ranges::count(record.gpus, minor, &Gpu::minor);
    if (given == 0 || std::ssize(open) < given || (std::ssize(open) > given && !may_have_more)) continue;
    for (Gpu& instance : open) {
      const auto same = std::ranges::find(record.gpus, instance.uuid, &Gpu::uuid);
      if (same != record.gpus.end()) instance.slurm_index = same->slurm_index;
      if (open.size() == 1) instance.slurm_index = std::ranges::find(record.gpus, minor, &Gpu::minor)->slurm_index;
    }
    std::erase_if(record.gpus, [&](const Gpu& card) { return card.minor == minor; });
    append(record.gpus, std::move(open));
    std::ranges::stable_sort(record.gpus, {}, &Gpu::slurm_index);
  }
  note_instances_as_parents(record, facts);
}

// Unconfined, CUDA takes Slurm's indices for its own ordinals, which are in PCI order.
void record_as_unconfined(Record& record, const NodeFacts& facts) {
  record.set_isolation(Isolation::kNone);
  record.withdraw_caveat(Caveat::Kind::kOrdinalsDisagree);
  if (!facts.tells_jobs_indices || facts.indexed.has_mig) return;
  Strings indices;
  std::vector<Gpu> others;
  for (const Gpu& own : record.gpus) {
    if (own.uuid.empty() || !own.slurm_index || own.make == Make::kAmd) return;
    indices.push_back(std::to_string(*own.slurm_index));
    const auto seen = std::ranges::find(facts.cards, own.slurm_index, &Gpu::index);
    if (seen != facts.cards.end() && std::ranges::count(record.gpus, seen->minor, &Gpu::minor) == 0)
      others.push_back(*seen);
  }
  if (others.empty()) return;
  record.add_caveat(Caveat::Kind::kOrdinalsDisagree,
                    fmt::format("={} disagrees with Slurm's allocation: in PCI order it names {}", join(indices, ","),
                                name_devices(others)));
}

std::vector<Gpu> open_and_unrecorded(const Record& record, const CardAccess& access, const NodeFacts& facts) {
  std::vector<Gpu> cards = facts.cards;
  std::erase_if(cards, [&](const Gpu& card) {
    return !card.minor || !access.open.contains(*card.minor) ||
           std::ranges::count(record.gpus, card.minor, &Gpu::minor) > 0;
  });
  return cards;
}

// Replaces the cards that are unknown or that the cgroup denies. A job can open every card that it was given, so if it
// can open just as many as it was given, those are the ones. False if the record is still in doubt.
bool replace_misplaced_cards(Record& record, const CardAccess& access, const NodeFacts& facts) {
  const auto is_denied = [&](const Gpu& card) { return card.minor && access.denied.contains(*card.minor); };
  const auto is_misplaced = [&](const Gpu& card) { return !card.minor || is_denied(card); };
  const auto misplaced = static_cast<std::size_t>(std::ranges::count_if(record.gpus, is_misplaced));
  if (misplaced == 0) return true;
  std::vector<Gpu> denied;
  std::ranges::copy_if(record.gpus, std::back_inserter(denied), is_denied);
  if (!denied.empty())
    record.add_caveat(Caveat::Kind::kDeniedCard, fmt::format(" {}, which its cgroup denies", name_devices(denied)));

  const std::vector<Gpu> open = open_and_unrecorded(record, access, facts);
  const auto is_slurms = [&](const Gpu& card) { return facts.indexed.minors.contains(card.minor.value_or(0)); };
  const bool has_more_types = record.may_lack_cards() && denied.empty() && std::ranges::all_of(open, is_slurms);
  if (open.size() < misplaced || (open.size() > misplaced && !has_more_types)) {
    for (Gpu& card : record.gpus) {
      if (is_denied(card)) card = {.host = record.host, .slurm_index = card.slurm_index};
    }
    note_unknown_cards(record, "its cgroup lets it open " + (open.empty() ? "no other" : name_devices(open)));
    return false;
  }
  const std::optional<std::uint32_t> first_index = record.gpus.front().slurm_index;
  std::erase_if(record.gpus, is_misplaced);
  append(record.gpus, open);
  // The cgroup says which cards they are, and not which index each of several has.
  for (Gpu& card : record.gpus) card.slurm_index = record.gpus.size() == 1 ? first_index : std::nullopt;
  note_unknown_cards(record, "");
  return true;
}

// Slurm denies each of its own cards that it has not given to the job.
void add_cards_of_other_types(Record& record, const CardAccess& access, const NodeFacts& facts) {
  const std::vector<Gpu> open = open_and_unrecorded(record, access, facts);
  if (!open.empty() && facts.indexed.minors.empty()) return;
  record.withdraw_caveat(Caveat::Kind::kMayLackCards);
  std::vector<Gpu> added;
  for (const Gpu& card : open) {
    if (!facts.indexed.minors.contains(card.minor.value_or(0))) continue;
    // A card that is split into MIG instances has several indices.
    const bool has_one_index = std::ranges::count(facts.indexed.cards, card.minor, &Gpu::minor) == 1;
    added.push_back(has_one_index ? *std::ranges::find(facts.indexed.cards, card.minor, &Gpu::minor) : card);
  }
  if (added.empty()) return;
  add_note(record, "Slurm's Prolog left out " + name_devices(added) + ", which its cgroup showed it to have");
  append(record.gpus, std::move(added));
  std::ranges::stable_sort(record.gpus, {}, &Gpu::slurm_index);
}

}  // namespace

void take_prolog_variables(Record& record, std::string_view job_gpus, std::string_view visible_devices,
                           const NodeFacts& facts) {
  const std::optional<std::vector<std::uint32_t>> indices = formats::slurm::parse_indices(job_gpus);
  if (!indices) {
    add_note(record, fmt::format("its cards are unknown: SLURM_JOB_GPUS was {}", quote(job_gpus)));
    return;
  }
  const std::vector<std::string_view> names = split(visible_devices, ',');
  for (std::size_t i = 0; i < indices->size(); ++i) {
    Gpu card = card_at_index((*indices)[i], record, facts);
    if (names.size() == indices->size()) take_uuid(card, names[i], record, facts);
    record.gpus.push_back(std::move(card));
  }
  note_unknown_cards(record, facts.indexed.doubt);
  note_instances_as_parents(record, facts);
  if (!facts.stale_file.empty())
    add_note(record, facts.stale_file + " was changed after slurmd started, which may still go by the old one");
  if (facts.has_several_types && indices->size() != facts.indexed.cards.size())
    record.add_caveat(
        Caveat::Kind::kMayLackCards,
        fmt::format(", since {} has several types of GPU and Slurm's Prolog names those of only one", record.host));
  if (facts.confines == false) {
    record_as_unconfined(record, facts);
  } else {
    record.add_caveat(Caveat::Kind::kUnchecked,
                      fmt::format(", since no process of it has been seen on {}", record.host));
  }
}

void take_card_access(Record& record, const CardAccess& access, const NodeFacts& facts) {
  record.withdraw_caveat(Caveat::Kind::kUnchecked);
  if (!access.is_filtered) {
    if (facts.confines == true)
      add_note(record, "cgroup.conf has ConstrainDevices, but its processes were in no cgroup that limits devices");
    record_as_unconfined(record, facts);
    return;
  }
  if (!replace_misplaced_cards(record, access, facts)) return;
  const bool may_have_more = record.may_lack_cards();
  if (may_have_more) add_cards_of_other_types(record, access, facts);
  take_open_instances(record, access, facts, may_have_more);
  const std::vector<Gpu> others = open_and_unrecorded(record, access, facts);
  if (others.empty()) {
    record.set_isolation(Isolation::kCgroup);
  } else {
    record.set_isolation(Isolation::kNone);
    add_note(record, "it could also open " + name_devices(others) + ", which Slurm does not hide");
  }
}

std::optional<Strings> cards_of_step(const Record& job, const CardAccess& access) {
  if (!access.is_filtered || !job.has_every_uuid() || job.has_caveat(Caveat::Kind::kMigAsParent)) return std::nullopt;
  Strings uuids;
  for (const Gpu& card : job.gpus) {
    if (!card.minor) return std::nullopt;
    if (access.open.contains(*card.minor) && (!card.is_mig_instance() || access.open_instances.contains(card.uuid)))
      uuids.push_back(card.uuid);
  }
  return uuids;
}

void take_controller_indices(Record& record, const std::vector<std::uint32_t>& indices, const NodeFacts& facts) {
  // The controller's word settles the record. Its isolation stays unknown if nobody has seen its processes.
  record.withdraw_caveat(Caveat::Kind::kMayLackCards);
  record.withdraw_caveat(Caveat::Kind::kUnchecked);
  Strings added;
  for (const std::uint32_t index : indices) {
    if (std::ranges::count(record.gpus, index, &Gpu::slurm_index) > 0) continue;
    record.gpus.push_back(card_at_index(index, record, facts));
    added.push_back(std::to_string(index));
  }
  if (added.empty()) return;
  std::ranges::stable_sort(record.gpus, {}, &Gpu::slurm_index);
  add_note(record, fmt::format("Slurm's Prolog left out index {}, which the controller lists", join(added, ",")));
  note_unknown_cards(record, facts.indexed.doubt);
  if (record.has_caveat(Caveat::Kind::kOrdinalsDisagree) || facts.confines == false)
    record_as_unconfined(record, facts);
}

}  // namespace berth::engines::slurm
