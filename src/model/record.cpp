#include "model/record.h"

#include <algorithm>

#include "model/record_version1.h"

namespace berth {

Isolation Record::isolation_kind() const { return version1::isolation_named(isolation); }

void Record::set_isolation(Isolation kind) { isolation = version1::name_of(kind); }

void Record::add_note(const std::string& sentence) {
  if (contains(note, sentence)) return;
  if (!note.empty()) note += "; ";
  note += sentence;
}

void Record::add_caveat(Caveat::Kind kind, std::string_view details) {
  Caveat caveat{.kind = kind, .sentence = version1::sentence_of(kind, details)};
  add_note(caveat.sentence);
  if (std::ranges::count(caveats, caveat) == 0) caveats.push_back(std::move(caveat));
}

void Record::withdraw_caveat(Caveat::Kind kind) {
  if (!has_caveat(kind)) return;
  Strings kept;
  for (const std::string_view sentence : version1::sentences_in(note)) {
    const Caveat withdrawn{.kind = kind, .sentence = std::string(sentence)};
    if (std::ranges::count(caveats, withdrawn) == 0) kept.emplace_back(sentence);
  }
  note = join(kept, "; ");
  std::erase_if(caveats, [&](const Caveat& caveat) { return caveat.kind == kind; });
}

bool Record::has_caveat(Caveat::Kind kind) const { return std::ranges::count(caveats, kind, &Caveat::kind) > 0; }

bool Record::has_every_uuid() const {
  return std::ranges::none_of(gpus, [](const Gpu& card) { return card.uuid.empty(); });
}

Record::Progress Record::progress() const {
  Progress known{.is_from_engine = !name.empty() && !name_predates_outcome};
  if (outcome.state == JobState::kUnknown) {
    known.stage = ended ? Progress::Stage::kEndedSomehow : Progress::Stage::kUnknown;
  } else if (has_ended(outcome.state)) {
    known.stage = Progress::Stage::kEnded;
  }
  return known;
}

void Tally::add(Tally other) {
  is_partial = is_partial || other.is_partial;
  completed += other.completed;
  not_completed += other.not_completed;
  append(examples, std::move(other.examples));
}

}  // namespace berth
