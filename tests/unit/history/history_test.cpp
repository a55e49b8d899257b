#include "history/sqlite_store.h"
#include "support.h"

namespace berth::history {
namespace {

Time at(int seconds) { return Time(Seconds(seconds)); }

Record record(const std::string& job, int start, JobState state = JobState::kCompleted, std::vector<Gpu> gpus = {}) {
  return {.engine = "local",
          .cluster = "one",
          .job = job,
          .host = "box",
          .user = "alice",
          .outcome = {.state = state},
          .started = at(start),
          .ended = has_ended(state) ? std::optional(at(start + 10)) : std::nullopt,
          .gpus = std::move(gpus)};
}

class History : public testing::Test {
 protected:
  Changes add(const std::vector<Record>& records) { return must(store_->add(records)); }
  std::vector<Record> find(const Query& query) {
    std::vector<Record> found;
    must(store_->find(query, [&](const Record& one) { found.push_back(one); }));
    return found;
  }
  std::string jobs(const Query& query = {}) {
    Strings ids;
    for (const Record& one : find(query)) ids.push_back(one.job);
    return join(ids, " ");
  }
  Store& store() { return *store_; }

 private:
  Scratch folder_;
  std::unique_ptr<Store> store_ =
      must(open_sqlite_store(folder_.path() + "/history.db", sys::Database::Access::kWrite, Millis(0)));
};

TEST_F(History, GivesBackWhatItWasGiven) {
  const std::vector<Record> records = {{.engine = "slurm", .job = "7"},
                                       record("8", 5, JobState::kFailed, {card(3), Gpu(), card(1)})};
  add(records);
  EXPECT_EQ(find({}), records);
  EXPECT_EQ(add(records).unchanged, 2);
}

TEST_F(History, OnlyAnUnknownOutcomeIsReplaced) {
  add({record("1", 5, JobState::kRunning, {card(0)})});
  EXPECT_EQ(add({record("1", 5, JobState::kFailed, {card(0)})}).updated, 1);
  EXPECT_EQ(add({record("1", 5, JobState::kRunning), record("1", 5, JobState::kCompleted)}).unchanged, 2);
  EXPECT_THAT(find({}), ElementsAre(record("1", 5, JobState::kFailed, {card(0)})));
  EXPECT_EQ(add({record("1", 900)}).added, 1) << "the id has wrapped";
}

TEST_F(History, AQueueReplacesOnlyItsOwnRunningRecords) {
  Record foreign = record("9", 1, JobState::kRunning);
  foreign.cluster = "two";
  add({foreign, record("1", 2, JobState::kRunning)});
  must(store().publish("one", std::vector{record("2", 3, JobState::kRunning)}));
  EXPECT_EQ(jobs(), "9 2");
}

TEST_F(History, FiltersCombine) {
  Gpu moved = card(0);
  moved.host = "other";
  Record elsewhere = record("12", 300, JobState::kCompleted, {moved});
  elsewhere.host = "";
  elsewhere.user = "x' OR '1'='1";
  add({record("1_10", 100), record("1_2", 100, JobState::kFailed, {card(0), card(1)}), elsewhere,
       record("2", 200, JobState::kRunning, {card(1)})});
  EXPECT_EQ(jobs(), "1_2 1_10 2 12");
  EXPECT_EQ(jobs({.job = "1"}), "1_2 1_10");
  EXPECT_EQ(jobs({.job = "%"}), "");
  EXPECT_EQ(jobs({.gpu = must(parse_gpu_selector(card(0).uuid))}), "1_2 12");
  EXPECT_EQ(jobs({.gpu = must(parse_gpu_selector("box:0"))}), "1_2");
  EXPECT_EQ(jobs({.gpu = must(parse_gpu_selector("5"))}), "");
  EXPECT_EQ(jobs({.user = elsewhere.user}), "12");
  EXPECT_EQ(jobs({.host = "other"}), "12");
  EXPECT_EQ(jobs({.since = at(305)}), "2 12");
  EXPECT_EQ(jobs({.until = at(199), .states = failure_states()}), "1_2");
  EXPECT_EQ(jobs({.latest = 2}), "2 12");
}

TEST_F(History, PruningSparesWhatHadNotEnded) {
  add({record("1", 100, JobState::kCompleted, {card(0)}), record("2", 100, JobState::kRunning), record("3", 195)});
  EXPECT_EQ(must(store().prune(at(200), true)), 1);
  EXPECT_EQ(jobs(), "1 2 3");
  EXPECT_EQ(must(store().prune(at(200), false)), 1);
  EXPECT_EQ(jobs(), "2 3");
}

}  // namespace
}  // namespace berth::history
