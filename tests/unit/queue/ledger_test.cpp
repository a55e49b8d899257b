#include "queue/daemon/ledger.h"

#include "sched/booking.h"
#include "support.h"

namespace berth::queue {
namespace {

namespace event = lifecycle::event;

class LedgerTest : public testing::Test {
 protected:
  JobNumber add(Job job) { return ledger_.add(std::move(job), encode(Payload())); }
  void feed(const JobId& id, const lifecycle::Event& happened) {
    ledger_.apply(id, ledger_.step(ledger_.running().at(id), happened), {});
  }
  void start(const JobId& id) {
    ledger_.grant(id, {}, {});
    feed(id, event::Placed());
  }
  void finish(const JobId& id, JobState state) { feed(id, event::Ended{{.outcome = {.state = state}}}); }
  void run(const JobId& id, JobState state) {
    start(id);
    finish(id, state);
    ledger_.settle();
  }
  // Commits slices until no work is left, and returns how many that took.
  int settle_all() {
    int slices = 0;
    do {
      ledger_.settle();
      must(store_.commit());
      ledger_.begin_slice();
      ++slices;
    } while (!ledger_.is_settled());
    return slices;
  }

  JobNumber add_array(uid_t user, std::string_view indices) {
    return add({.uid = user, .request = {.array = must(parse_array(indices))}});
  }

  // What the scheduler would start on a machine with room for all. It must be the same after a restart.
  std::string ready() {
    const auto list = [](Ledger& one) {
      one.settle();
      Strings numbers;
      const sched::Node node{.cpus = 99};
      for (const sched::Start& start : sched::starts_among(one.plan({.node = node}))) {
        numbers.push_back(std::to_string(start.job.job));
        one.reconsider(start.job.job);
      }
      return join(numbers, " ");
    };
    const std::string before = list(ledger_);
    must(store_.commit());
    Ledger restarted(store_, "box", settings_, clock_);
    must(restarted.load());
    EXPECT_EQ(list(restarted), before);
    EXPECT_EQ(restarted.last_number(), ledger_.last_number());
    return before;
  }
  Ledger& ledger() { return ledger_; }
  Store& store() { return store_; }

 private:
  Scratch folder_;
  Store store_ = must(Store::open(Home(folder_.path())));
  config::Settings settings_;
  SystemClock clock_;
  Ledger ledger_{store_, "box", settings_, clock_};
};

TEST_F(LedgerTest, AnArrayKeepsToItsThrottleAndItsHolds) {
  add({.request = {.array = must(parse_array("0-3%2"))}});
  EXPECT_EQ(ready(), "1 1");
  start({1, 0});
  EXPECT_EQ(ready(), "1");
  EXPECT_EQ(ledger().feed_waiting({1}, event::Held()), 3);
  EXPECT_EQ(ready(), "");
  EXPECT_EQ(ledger().feed_waiting({1, 1}, event::Cancelled{"alice"}), 1);
  feed({1, 0}, event::SupervisorLost());
  EXPECT_EQ(ledger().feed_waiting({1, 3}, event::Released()), 1);
  EXPECT_EQ(ready(), "1 1");
}

TEST_F(LedgerTest, EachKindOfDependencyIsJudgedOnTheWholeArray) {
  using Kind = Dependency::Kind;
  add({.request = {.array = must(parse_array("0-1"))}});
  for (const Kind kind : {Kind::kOk, Kind::kNotOk, Kind::kAny, Kind::kStarted})
    add({.after = {{.kind = kind, .job = {1}}}});
  add({.after = {{.job = {1, 0}}}});
  run({1, 0}, JobState::kCompleted);
  EXPECT_EQ(ready(), "1 6");
  start({1, 1});
  EXPECT_EQ(ready(), "5 6");
  finish({1, 1}, JobState::kFailed);
  EXPECT_EQ(ready(), "3 4 5 6");
  EXPECT_THAT(must(store().tally({2})).examples.at(0).outcome.reason, HasSubstr("job 1 did not complete"));
}

TEST_F(LedgerTest, AFailureCancelsALongChain) {
  add({});
  for (JobNumber previous = 1; previous < 3000; ++previous) add({.after = {{.job = {previous}}}});
  run({1}, JobState::kFailed);
  EXPECT_GT(settle_all(), 3);
  EXPECT_THAT(ledger().jobs(), IsEmpty());
}

TEST_F(LedgerTest, ALargeArrayIsCancelledInSlicesAndNoneOfItStartsMeanwhile) {
  add_array(1, "1-5000");
  add({.uid = 1, .after = {{.kind = Dependency::Kind::kAny, .job = {1}}}});
  settle_all();
  EXPECT_EQ(ledger().feed_waiting({1}, event::Cancelled{"alice"}), 5000);
  ledger().settle();
  EXPECT_EQ(must(store().tally({1})).not_completed, Ledger::kSlice);
  const sched::Node node{.cpus = 99};
  EXPECT_THAT(ledger().plan({.node = node}), IsEmpty());
  settle_all();
  EXPECT_EQ(must(store().tally({1})).not_completed, 5000);
  EXPECT_EQ(ready(), "2");
}

TEST_F(LedgerTest, OneUsersLargeCancelDoesNotHoldUpAnothers) {
  const JobNumber large = add_array(1, "1-50000");
  const JobNumber small = add_array(2, "1-1500");
  for (const JobNumber number : {large, small}) ledger().feed_waiting({number}, event::Cancelled{"root"});
  for (int slice = 0; slice < 4; ++slice) {
    ledger().begin_slice();
    ledger().settle();
  }
  EXPECT_FALSE(ledger().is_live({small}));
  EXPECT_TRUE(ledger().is_live({large}));
}

TEST_F(LedgerTest, ARestartInTheMiddleOfAWithdrawalFinishesIt) {
  add({});
  add({.request = {.array = must(parse_array("1-3000"))}, .after = {{.job = {1}}}});
  run({1}, JobState::kFailed);
  ASSERT_TRUE(ledger().is_waiting({2}));
  must(store().commit());
  must(ledger().load());
  settle_all();
  EXPECT_EQ(must(store().tally({2})).not_completed, 3000);
}

TEST_F(LedgerTest, ASingletonWaitsForEveryEarlierJobOfItsNameAndStoresNoListOfThem) {
  const auto add_named = [&](uid_t user, const char* name, bool singleton) {
    return add({.uid = user, .request = {.name = name, .singleton = singleton}});
  };
  add_named(1, "x", false);
  add_named(1, "x", false);
  add_named(1, "x", true);
  add_named(1, "x", true);
  add_named(1, "y", true);
  add_named(2, "x", true);
  EXPECT_THAT(words(ready()), testing::UnorderedElementsAre("1", "2", "5", "6"));
  EXPECT_THAT(ledger().job_of({4}).after, IsEmpty());
  run({2}, JobState::kCompleted);
  ledger().feed_waiting({3}, event::Cancelled{"alice"});
  EXPECT_THAT(ledger().unmet_dependencies(ledger().job_of({4})),
              ElementsAre(testing::Field(&Dependency::job, JobId{1})));
  run({1}, JobState::kFailed);
  EXPECT_THAT(words(ready()), testing::UnorderedElementsAre("4", "5", "6"));
}

TEST_F(LedgerTest, AStoredJobWithABadValueFailsWithTheCause) {
  add({.request = {.requeue = static_cast<Requeue>(9)}});
  add({});
  must(store().commit());
  must(ledger().load());
  settle_all();
  EXPECT_THAT(must(store().tally({1})).examples.at(0).outcome.reason,
              HasSubstr("no kind of requeueing with the number 9"));
  EXPECT_EQ(ready(), "2");
}

TEST_F(LedgerTest, UnpublishedRecordsAreSharedEvenlyAmongUsers) {
  for (const JobNumber number : {add_array(1, "1-900"), add_array(2, "1-3")})
    ledger().feed_waiting({number}, event::Cancelled{"root"});
  settle_all();
  const std::vector<StoredTask> batch = must(store().unpublished(100));
  EXPECT_EQ(std::ranges::count(batch, 2U, &StoredTask::uid), 3);
  for (const StoredTask& task : batch) store().mark_published(task.id);
  must(store().commit());
  EXPECT_FALSE(must(store().has_unpublished(2)));
  EXPECT_TRUE(must(store().has_unpublished(1)));
}

TEST_F(LedgerTest, AJobThatIsHalfForgottenStillCountsAsFailed) {
  add_array(1, "1-30");
  for (std::uint32_t task = 1; task <= 30; ++task) {
    run({1, task}, task == 2 ? JobState::kFailed : JobState::kCompleted);
    store().mark_published({1, task});
  }
  Store::Forgetting progress{.before = sys::now() + Seconds(5)};
  EXPECT_FALSE(must(store().forget_some(progress, 20, [](JobNumber /*job*/) {})));
  const Tally left = must(store().tally({1}));
  EXPECT_LT(left.completed, 29);
  EXPECT_EQ(left.not_completed, 1);
  EXPECT_TRUE(must(store().forget_some(progress, 20, [](JobNumber /*job*/) {})));
  EXPECT_FALSE(must(store().task({1})));
}

TEST_F(LedgerTest, AScanForOneOwnerPassesOverAnothersArrayInOnePage) {
  for (const JobNumber number : {add_array(1, "1-30000"), add_array(2, "1-3")})
    ledger().feed_waiting({number}, event::Cancelled{"root"});
  settle_all();
  const Store::Scan first = must(store().ended_tasks(std::nullopt, {}, Time(), 150, {2}));
  EXPECT_THAT(first.tasks, IsEmpty());
  const Store::Scan second = must(store().ended_tasks(std::nullopt, first.next.value_or(JobId()), Time(), 150, {2}));
  EXPECT_EQ(second.tasks.size(), 3);
  EXPECT_FALSE(second.next);
}

TEST_F(LedgerTest, ARepeatedSubmissionIsFoundBelowLaterArrays) {
  for (const JobNumber number : {add({.token = 7}), add_array(0, "1-5"), add({.token = 8}), add_array(0, "1-5")})
    ledger().feed_waiting({number}, event::Cancelled{"root"});
  EXPECT_EQ(must(store().number_for(0, 7)), 1);
  EXPECT_EQ(must(store().number_for(0, 9)), std::nullopt);
}

TEST_F(LedgerTest, ForgettingAJobNeitherReusesItsNumberNorStrandsItsDependents) {
  add({});
  add({.after = {{.job = {1}}}});
  add({});
  for (const JobNumber number : {1, 3}) {
    run({number}, JobState::kCompleted);
    store().mark_published({number});
  }
  store().set("last_number", std::to_string(ledger().last_number()));
  Store::Forgetting progress{.before = sys::now() + Seconds(5)};
  EXPECT_TRUE(must(store().forget_some(progress, Ledger::kSlice, [](JobNumber /*job*/) {})));
  EXPECT_FALSE(must(store().task({1})));
  EXPECT_EQ(ready(), "2");
}

TEST_F(LedgerTest, ARunningTaskIsLoadedWithItsGrantAndWhatWasObserved) {
  const Resources wanted{.gpus = 1, .cpus = 2, .gpu_share = kGiB};
  add({.user = "alice", .request = {.name = "train", .resources = wanted}});
  ledger().grant({1}, sched::grant_for(wanted, {card(3)}),
                 {.host = "before", .boot = "b", .cpu_list = "0-1", .output = "o"});
  ledger().meter({1}, card(3).uuid, {.memory = kMiB}, Millis(1));
  ledger().add_note({1}, "a note");
  const std::string before = encode(ledger().row_for(ledger().running().at({1})));
  must(store().commit());

  must(ledger().load());
  const RunningTask& task = ledger().running().at({1});
  EXPECT_EQ(encode(ledger().row_for(task)), before);
  EXPECT_EQ(task.grant.cards.at(0).share, kGiB);
  EXPECT_EQ(task.observed.usage.peak_memory, kMiB);
}

}  // namespace
}  // namespace berth::queue
