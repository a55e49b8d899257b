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

std::vector<Gpu> Record::cards_of(const JobStep& step) const {
  const Strings uuids = step.cards.value_or(Strings());
  std::vector<Gpu> cards = gpus;
  std::erase_if(cards, [&](const Gpu& card) { return std::ranges::count(uuids, card.uuid) == 0; });
  for (const std::string& uuid : uuids) {
    if (std::ranges::count(cards, uuid, &Gpu::uuid) == 0) cards.push_back({.uuid = uuid, .host = host});
  }
  return cards;
}

Record Record::of_step(const JobStep& step) const {
  Record part{.engine = engine,
              .cluster = cluster,
              .job = fmt::format("{}.{}", job, step.number),
              .attempt = attempt,
              .host = host,
              .user = user,
              .name = step.name,
              .outcome = step.outcome,
              .started = step.started,
              .ended = step.ended,
              .isolation = isolation,
              .gpus = cards_of(step),
              .raw_job = raw_job.empty() ? "" : fmt::format("{}.{}", raw_job, step.number),
              .partition = partition,
              .account = account,
              .gpu_share = gpu_share,
              .steps = StepList({step})};
  if (!step.cards) part.add_caveat(Caveat::Kind::kUnknownCard, ": nobody saw which of its job's cards the step had");
  return part;
}

std::vector<JobStep> Record::steps_to_show() const {
  std::vector<JobStep> all = steps.all();
  for (JobStep& step : all) {
    if (step.outcome.state == JobState::kRunning && outcome.state != JobState::kRunning) step.outcome = {};
  }
  return all;
}

}  // namespace berth
