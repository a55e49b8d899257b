#include "model/record_merge.h"

#include <algorithm>

#include "model/record_fields.h"
#include "property.h"
#include "support.h"

namespace berth {
namespace {

using Stage = Record::Progress::Stage;

constexpr Time kStart{Seconds(100)};
constexpr Time kEnd{Seconds(200)};
constexpr GpuUsage kUse{.utilisation = 80, .peak_memory = kGiB, .joules = 5000};

Record merged(const std::vector<Record>& records) {
  Record kept = records.front();
  for (const Record& arrived : records) merge_record(kept, arrived);
  return kept;
}

Record in_either_order(const Record& a, const Record& b) {
  EXPECT_EQ(merged({a, b}), merged({b, a}));
  return merged({a, b});
}

Record running(std::vector<Gpu> cards = {card(0)}, const std::string& isolation = "") {
  return {.engine = "slurm",
          .job = "7",
          .host = "box",
          .outcome = {.state = JobState::kRunning},
          .started = kStart,
          .isolation = isolation,
          .gpus = std::move(cards)};
}

Record ended(Record record, Outcome outcome = {.state = JobState::kFailed, .exit_code = 1}) {
  record.outcome = std::move(outcome);
  record.ended = kEnd;
  return record;
}

Record named(Record record) {
  record.name = "train";
  return record;
}

Record with_use(Record record) {
  record.usage = kUse;
  return record;
}

Record with_caveat(Record record, Caveat::Kind kind) {
  record.add_caveat(kind, "");
  return record;
}

TEST(RecordMerge, KeepsUseThatArrivesAfterTheOutcome) {
  const Record from_slurm = named(ended(running(), {.state = JobState::kCompleted, .exit_code = 0}));
  const Record from_epilog = with_use(ended(running(), {.reason = "Slurm has not said"}));
  EXPECT_EQ(in_either_order(from_slurm, from_epilog), with_use(from_slurm));
}

TEST(RecordMerge, ANameFromBeforeTheEndDoesNotMakeAHooksOutcomeFinal) {
  const Record both = in_either_order(named(running()), ended(running()));
  EXPECT_EQ(both.name, "train");
  EXPECT_FALSE(both.progress().is_from_engine);
  const Record from_slurm = named(ended(running(), {.state = JobState::kOutOfMemory}));
  EXPECT_EQ(in_either_order(both, from_slurm), from_slurm) << "the hook's exit code goes with the hook's state";
}

TEST(RecordMerge, KeepsTheFirstOfTwoOutcomesThatContradictEachOther) {
  const Record failed = ended(running());
  const Record completed = ended(running(), {.state = JobState::kCompleted, .exit_code = 0});
  EXPECT_EQ(merged({failed, completed}), failed);
  EXPECT_EQ(merged({completed, failed}), completed);
}

TEST(RecordMerge, TakesTheCardsWithTheBetterEvidence) {
  const Gpu by_number{.minor = 7, .host = "box"};
  Record with_details = running();
  with_details.add_note("it got other cards");
  struct Row {
    const char* when;
    Record weaker;
    Record stronger;
  };
  const std::vector<Row> rows = {
      {"one names no cards", running({}), with_caveat(running(), Caveat::Kind::kUnchecked)},
      {"one is from an old log", running({by_number}), with_caveat(running(), Caveat::Kind::kUnchecked)},
      {"one is unchecked", with_caveat(running(), Caveat::Kind::kUnchecked), running({card(1)}, "cgroup")},
      {"one may lack cards", with_caveat(running(), Caveat::Kind::kMayLackCards), running({card(0), card(1)})},
      {"only one has seen the cgroup", running(), running({card(1)}, "cgroup")},
      {"the cgroup denies the card", running(), with_caveat(running({Gpu()}), Caveat::Kind::kDeniedCard)},
      {"one has the UUID", running({by_number}), running()},
      {"one was found unconfined", running({card(0)}, "cgroup2"), running({card(0)}, "none")},
      {"one agrees and says more", running({{.uuid = card(0).uuid}}), with_details},
  };
  for (const Row& row : rows) {
    SCOPED_TRACE(row.when);
    EXPECT_EQ(in_either_order(row.weaker, row.stronger), row.stronger);
    EXPECT_EQ(in_either_order(named(ended(row.weaker)), row.stronger), named(ended(row.stronger)));
  }
}

TEST(RecordMerge, AJobThatWasFoundUnconfinedStaysSoWhenItsCardsAreCorrected) {
  const Record partial = with_caveat(running({card(0)}, "none"), Caveat::Kind::kMayLackCards);
  EXPECT_EQ(in_either_order(partial, running({card(0), card(1)})), running({card(0), card(1)}, "none"));
  EXPECT_EQ(in_either_order(running({}, "none"), running({card(0)}, "cgroup")), running({card(0)}, "none"));
}

TEST(RecordMerge, DropsUseThatIsNotThatOfTheWholeJob) {
  const Record of_one_card = with_use(ended(with_caveat(running(), Caveat::Kind::kMayLackCards)));
  EXPECT_EQ(in_either_order(of_one_card, running({card(0), card(1)})).usage, GpuUsage());
  EXPECT_EQ(in_either_order(with_use(running()), ended(running())).usage, GpuUsage());
}

// What one observer knows of one attempt. The observers differ in how much they know, and never contradict each other.
Record random_observation() {
  Record record = running();
  const std::uint32_t card_evidence = below(4);
  if (card_evidence == 0) record.gpus.clear();
  if (card_evidence == 1) record.add_caveat(Caveat::Kind::kUnchecked, "");
  if (card_evidence == 2) record = running({card(0), card(1)});
  if (card_evidence == 3) record = running({card(0), card(1)}, "cgroup");
  const std::uint32_t ending = below(4);
  if (ending == 1) record = ended(record, {.reason = "Slurm has not said"});
  if (ending == 2) record = ended(record);
  if (ending == 3) record = named(ended(record, {.state = JobState::kTimeout, .exit_code = 143, .signal = 15}));
  if (ending == 0 && below(2) == 0) record = named(record);
  if (ending > 0 && card_evidence > 0 && below(2) == 0) record.usage = {.joules = 1000 * record.gpus.size()};
  if (below(2) == 0) record.user = "alice";
  if (below(2) == 0) record.submitted = Time(Seconds(50));
  if (below(2) == 0) record.partition = "gpu";
  if (below(2) == 0) std::tie(record.job, record.raw_job) = std::tuple("5_2", "7");
  return record;
}

template <class T>
T one_of(const std::vector<T>& choices) {
  return choices[below(static_cast<std::uint32_t>(choices.size()))];
}

// Any record with one fixed key, which may contradict another in every field.
Record random_twin() {
  Record record = running(one_of<std::vector<Gpu>>({{}, {Gpu()}, {card(0)}, {card(1)}, {card(0), card(1)}}),
                          one_of<std::string>({"", "none", "cgroup", "cgroup2", "docker"}));
  if (below(2) == 0) std::tie(record.job, record.raw_job) = std::tuple(one_of<std::string>({"5_2", "6_1"}), "7");
  record.user = one_of<std::string>({"", "alice", "bob"});
  record.name = one_of<std::string>({"", "train", "eval"});
  record.outcome = {
      .state = one_of<JobState>({JobState::kRunning, JobState::kUnknown, JobState::kFailed, JobState::kLost}),
      .exit_code = one_of<std::optional<int>>({{}, 0, 1}),
      .reason = one_of<std::string>({"", "why"})};
  record.submitted = one_of<std::optional<Time>>({{}, Time(Seconds(50)), kStart});
  record.ended = one_of<std::optional<Time>>({{}, kStart, kEnd});
  // The key's time can also be the end or the submission.
  if (below(3) == 0) record.started.reset();
  if (record.moment() != kStart) record.started = kStart;
  if (below(2) == 0) record.add_caveat(static_cast<Caveat::Kind>(below(5)), "");
  if (below(2) == 0) record.add_note(one_of<std::string>({"one", "another"}));
  record.usage = one_of<GpuUsage>({{}, kUse, {.utilisation = 80}, {.joules = 1}});
  return record;
}

bool has_same_group(FieldGroup group, const Record& a, const Record& b) {
  bool is_same = true;
  for_each_record_field([&](const auto& field) {
    if (field.group == group && field.of(a) != field.of(b)) is_same = false;
  });
  return is_same;
}

TEST(RecordMergeProperty, MergingAgainChangesNothing) {
  expect_property([] {
    const Record first = random_twin();
    const Record second = random_twin();
    Record kept = first;
    const bool has_changed = merge_record(kept, second);
    RC_ASSERT(has_changed == (kept != first));
    RC_ASSERT(kept.key() == first.key());
    RC_ASSERT(!merge_record(kept, second));
    RC_ASSERT(!merge_record(kept, first));
  });
}

TEST(RecordMergeProperty, EachGroupIsOneThatWasObserved) {
  expect_property([] {
    const Record a = random_twin();
    const Record b = random_twin();
    const Record both = merged({a, b});
    for (const FieldGroup group : {FieldGroup::kJobId, FieldGroup::kOutcome})
      RC_ASSERT(has_same_group(group, both, a) || has_same_group(group, both, b));
    const auto has_cards_of = [&](const Record& one, const Record& other) {
      return std::tie(both.gpus, both.note, both.caveats) == std::tie(one.gpus, one.note, one.caveats) &&
             (both.isolation == one.isolation || (both.isolation == "none" && other.isolation == "none"));
    };
    RC_ASSERT(has_cards_of(a, b) || has_cards_of(b, a));
    const auto has_use_of = [&](const Record& one) {
      return both.usage == one.usage &&
             (one.gpus.empty() || one.gpus == both.gpus || !one.has_every_uuid() || !both.has_every_uuid());
    };
    RC_ASSERT(both.usage == GpuUsage() || has_use_of(a) || has_use_of(b));
  });
}

TEST(RecordMergeProperty, NothingKnownIsLost) {
  expect_property([] {
    const std::vector<Record> twins = {random_twin(), random_twin()};
    const Record both = merged(twins);
    for (const Record& one : twins) {
      for_each_record_field([&](const auto& field) {
        const bool may_change_key = !both.started && !both.ended && field.key == "submit";
        if (field.group == FieldGroup::kAlone && is_known(field.of(one)) && !may_change_key)
          RC_ASSERT(is_known(field.of(both)));
      });
      RC_ASSERT(both.progress() >= one.progress());
      RC_ASSERT(one.raw_job.empty() || !both.raw_job.empty());
      RC_ASSERT(one.gpus.empty() || !both.gpus.empty());
      RC_ASSERT(one.isolation != "none" || one.is_provisional() || both.isolation == "none");
      const bool is_whole_use =
          is_known(one.usage) && one.gpus == both.gpus && one.progress().stage != Stage::kNotEnded;
      RC_ASSERT(!is_whole_use || is_known(both.usage));
    }
  });
}

TEST(RecordMergeProperty, OrderDoesNotMatterWhereNoObserverContradictsAnother) {
  expect_property([] {
    const std::vector<Record> seen = {random_observation(), random_observation(), random_observation(),
                                      random_observation()};
    const Record expected = merged(seen);
    std::vector<std::size_t> order = {0, 1, 2, 3};
    while (std::ranges::next_permutation(order).found)
      RC_ASSERT(merged({seen[order[0]], seen[order[1]], seen[order[2]], seen[order[3]]}) == expected);
    RC_ASSERT(merged({merged({seen[0], seen[1]}), merged({seen[2], seen[3]})}) == expected);
  });
}

}  // namespace
}  // namespace berth
