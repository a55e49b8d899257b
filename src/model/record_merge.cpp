#include "model/record_merge.h"

#include <algorithm>

#include "model/record_fields.h"
#include "model/record_version1.h"

namespace berth {
namespace {

// One value covers another if it says all that the other says.
template <class T>
bool covers(const T& value, const T& other) {
  return value == other || !is_known(other);
}

// An exit code beside UNKNOWN is a hook's guess, which a later state need not agree with.
bool covers(JobState state, JobState other) { return state == other; }

bool covers(const Gpu& card, const Gpu& other) {
  const auto each_covers = [&](auto... member) { return (covers(card.*member, other.*member) && ...); };
  return each_covers(&Gpu::uuid, &Gpu::index, &Gpu::minor, &Gpu::pci, &Gpu::model, &Gpu::memory, &Gpu::simulated,
                     &Gpu::host, &Gpu::slurm_index, &Gpu::make, &Gpu::parent);
}

bool covers(const std::vector<Gpu>& cards, const std::vector<Gpu>& others) {
  return others.empty() ||
         std::ranges::equal(cards, others, [](const Gpu& card, const Gpu& other) { return covers(card, other); });
}

bool covers_note(const std::string& note, const std::string& other) {
  return note == other || std::ranges::all_of(version1::sentences_in(other),
                                              [&](std::string_view sentence) { return contains(note, sentence); });
}

template <class Field>
bool covers_field(const Field& field, const Record& record, const Record& other) {
  return covers(field.of(record), field.of(other));
}

bool covers_field(const RecordField<&Record::note>& /*field*/, const Record& record, const Record& other) {
  return covers_note(record.note, other.note);
}

bool covers_group(FieldGroup group, const Record& record, const Record& other) {
  bool covers_all = true;
  for_each_record_field([&](const auto& field) {
    if (field.group == group) covers_all = covers_all && covers_field(field, record, other);
  });
  return covers_all;
}

void copy_group(FieldGroup group, const Record& from, Record& to) {
  for_each_record_field([&](const auto& field) {
    if (field.group == group) field.of(to) = field.of(from);
  });
}

// The choice between two records that have equally good grounds for a group.
bool is_better_among_equals(FieldGroup group, const Record& arrived, const Record& kept) {
  if (covers_group(group, kept, arrived)) return false;
  return covers_group(group, arrived, kept) || arrived.progress() > kept.progress();
}

// Only a record that has Slurm's own number beside the id knows that the job is a task of an array.
bool has_better_job_id(const Record& arrived, const Record& kept) {
  if (arrived.raw_job.empty()) return false;
  return kept.raw_job.empty() || (arrived.job != kept.job && arrived.progress() > kept.progress());
}

bool has_better_outcome(const Record& arrived, const Record& kept) {
  if (arrived.progress().stage != kept.progress().stage) return arrived.progress().stage > kept.progress().stage;
  return is_better_among_equals(FieldGroup::kOutcome, arrived, kept);
}

// From the weakest to the strongest.
enum class CardEvidence : std::uint8_t {
  kNoCards,
  kOnlyNumbers,  // An old log gives minor numbers, which must not displace a hook's UUIDs.
  kUncheckedAndPartial,
  kUnchecked,
  kPartial,
  kSettled,
  kCorrected,  // The job's cgroup has shown that the engine's own word led to a wrong card.
};

CardEvidence evidence_for_cards(const Record& record) {
  if (record.gpus.empty()) return CardEvidence::kNoCards;
  if (record.has_caveat(Caveat::Kind::kMayBeForged)) return CardEvidence::kOnlyNumbers;
  if (record.is_unchecked() && record.may_lack_cards()) return CardEvidence::kUncheckedAndPartial;
  if (record.is_unchecked()) return CardEvidence::kUnchecked;
  if (record.may_lack_cards()) return CardEvidence::kPartial;
  if (record.has_caveat(Caveat::Kind::kDeniedCard)) return CardEvidence::kCorrected;
  const bool was_examined = !record.caveats.empty() || record.isolation_kind() != Isolation::kUnknown;
  if (!was_examined && !record.has_every_uuid()) return CardEvidence::kOnlyNumbers;
  return CardEvidence::kSettled;
}

bool has_better_cards(const Record& arrived, const Record& kept) {
  const auto rank = [](const Record& record) {
    const Isolation isolation = record.isolation_kind();
    return std::tuple(evidence_for_cards(record), !record.is_provisional(), record.has_every_uuid(),
                      isolation == Isolation::kNone, isolation != Isolation::kUnknown);
  };
  if (const auto order = rank(arrived) <=> rank(kept); std::is_neq(order)) return std::is_gt(order);
  return is_better_among_equals(FieldGroup::kCards, arrived, kept);
}

// A job that could open other cards could do so whichever cards were its own. Only a provisional finding yields, and
// only to a record whose isolation is known.
bool overrules_isolation(const Record& loser, const Record& winner) {
  if (loser.isolation_kind() != Isolation::kNone || winner.isolation_kind() == Isolation::kNone) return false;
  return !loser.is_provisional() || winner.isolation_kind() == Isolation::kUnknown;
}

bool is_same_card(const Gpu& a, const Gpu& b) {
  if (!a.uuid.empty() && !b.uuid.empty()) return a.uuid == b.uuid;
  return covers(a, b) || covers(b, a);
}

// Whether the record's use is that of these cards, over all the time that the attempt is known to have run.
bool has_use_for(const Record& record, const std::vector<Gpu>& cards, Record::Progress::Stage stage) {
  if (!is_known(record.usage) ||
      (record.progress().stage == Record::Progress::Stage::kNotEnded && stage != Record::Progress::Stage::kNotEnded))
    return false;
  const auto is_among_cards = [&](const Gpu& own) {
    return std::ranges::any_of(cards, [&](const Gpu& card) { return is_same_card(own, card); });
  };
  return record.gpus.empty() ||
         (record.gpus.size() == cards.size() && std::ranges::all_of(record.gpus, is_among_cards));
}

GpuUsage merged_use(const Record& kept, const Record& arrived, const Record& merged) {
  const bool kept_has_use = has_use_for(kept, merged.gpus, merged.progress().stage);
  const bool arrived_has_use = has_use_for(arrived, merged.gpus, merged.progress().stage);
  if (arrived_has_use && (!kept_has_use || is_better_among_equals(FieldGroup::kUse, arrived, kept)))
    return arrived.usage;
  if (kept_has_use) return kept.usage;
  return {};
}

void merge_lone_fields(const Record& kept, const Record& arrived, Record& merged) {
  const bool is_later = arrived.progress() > kept.progress();
  for_each_record_field([&](const auto& field) {
    if (field.group != FieldGroup::kAlone || !is_known(field.of(arrived))) return;
    if (is_later || !is_known(field.of(kept))) field.of(merged) = field.of(arrived);
  });
}

void merge_outcome(const Record& kept, const Record& arrived, Record& merged) {
  const Record& source = has_better_outcome(arrived, kept) ? arrived : kept;
  copy_group(FieldGroup::kOutcome, source, merged);
  merged.name_predates_outcome = !merged.name.empty() && !std::max(kept.progress(), arrived.progress()).is_from_engine;
  // The key of a record with neither a start nor an end has the time of submission.
  if (merged.moment() != kept.moment()) merged.submitted = source.submitted;
}

void merge_cards(const Record& kept, const Record& arrived, Record& merged) {
  if (has_better_cards(arrived, kept)) {
    copy_group(FieldGroup::kCards, arrived, merged);
    merged.caveats = arrived.caveats;
    if (overrules_isolation(kept, arrived)) merged.set_isolation(Isolation::kNone);
  } else if (overrules_isolation(arrived, kept)) {
    merged.set_isolation(Isolation::kNone);
  }
}

}  // namespace

bool merge_record(Record& kept, const Record& arrived) {
  if (arrived == kept) return false;
  Record merged = kept;
  if (has_better_job_id(arrived, kept)) copy_group(FieldGroup::kJobId, arrived, merged);
  merge_lone_fields(kept, arrived, merged);
  merge_outcome(kept, arrived, merged);
  merge_cards(kept, arrived, merged);
  merged.usage = merged_use(kept, arrived, merged);
  merged.steps.merge(arrived.steps);
  if (merged == kept) return false;
  kept = std::move(merged);
  return true;
}

}  // namespace berth
