#include "model/record.h"

#include "model/record_join.h"
#include "model/record_version1.h"
#include "support.h"

namespace berth {
namespace {

// Released readers look for these words, so a change to them is a change of format.
TEST(Caveats, AreWrittenAndRecognisedInTheReleasedWords) {
  const std::vector<std::pair<Caveat::Kind, std::string>> rows = {
      {Caveat::Kind::kUnchecked, "its confinement is unchecked"},
      {Caveat::Kind::kMayLackCards, "it may have more cards"},
      {Caveat::Kind::kUnknownCard, "a card is unknown"},
      {Caveat::Kind::kOrdinalsDisagree, "it was not confined, and CUDA_VISIBLE_DEVICES"},
      {Caveat::Kind::kDeniedCard, "Slurm's variables led to"}};
  for (const auto& [kind, opening] : rows) {
    Record record{.note = "first"};
    record.add_caveat(kind, ": one; two");
    record.add_note("last");
    EXPECT_EQ(record.note, "first; " + opening + ": one, two; last");
    EXPECT_TRUE(record.has_caveat(kind));
    EXPECT_EQ(version1::caveats_in(record.note), record.caveats);
    record.withdraw_caveat(kind);
    EXPECT_EQ(record, Record{.note = "first; last"});
  }
}

TEST(Caveats, AreNotFoundInTheWordsOfARecordThatWasNotDecoded) {
  Record record;
  record.add_note("its confinement is unchecked");
  EXPECT_FALSE(record.is_provisional());
}

TEST(Caveats, SurviveTheBinaryEncoding) {
  Record record{.engine = "slurm", .job = "1"};
  record.add_caveat(Caveat::Kind::kUnchecked, "");
  EXPECT_EQ(decode<Record>(encode(record)), record);
}

TEST(Isolation, HasAKindForEveryName) {
  const std::vector<std::pair<std::string, Isolation>> rows = {{"", Isolation::kUnknown},
                                                               {"none", Isolation::kNone},
                                                               {"cgroup", Isolation::kCgroup},
                                                               {"cgroup2", Isolation::kCgroup},
                                                               {"docker", Isolation::kOther}};
  for (const auto& [name, kind] : rows) EXPECT_EQ(Record{.isolation = name}.isolation_kind(), kind) << name;
}

TEST(Completeness, IsTheNumberThatTheReleaseStores) {
  Record record{.outcome = {.state = JobState::kRunning}, .gpus = {Gpu()}};
  EXPECT_EQ(version1::completeness_of(record), 0);
  record.outcome.state = JobState::kUnknown;
  EXPECT_EQ(version1::completeness_of(record), 4);
  record.ended = Time();
  EXPECT_EQ(version1::completeness_of(record), 8);
  record.outcome.state = JobState::kFailed;
  EXPECT_EQ(version1::completeness_of(record), 12);
  record.name = "train";
  EXPECT_EQ(version1::completeness_of(record), 14);
  record.gpus = {card(0)};
  EXPECT_EQ(version1::completeness_of(record), 15);
  record.add_caveat(Caveat::Kind::kMayLackCards, "");
  EXPECT_EQ(version1::completeness_of(record), 14);
}

TEST(JoinNodes, TakesThePartitionFromAnyNodeThatKnowsIt) {
  const Record earlier_release{.engine = "slurm", .job = "1", .host = "n1"};
  const Record upgraded{.engine = "slurm", .job = "1", .host = "n2", .partition = "gpu"};
  EXPECT_EQ(join_nodes({earlier_release, upgraded}).at(0).partition, "gpu");
}

}  // namespace
}  // namespace berth
