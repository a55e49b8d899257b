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
  EXPECT_THAT(ledger().jobs(), IsEmpty());
}

TEST_F(LedgerTest, ForgettingAJobNeitherReusesItsNumberNorStrandsItsDependents) {
  add({});
  add({.after = {{.job = {1}}}});
  add({});
  for (const JobNumber number : {1, 3}) {
    run({number}, JobState::kCompleted);
    store().mark_published({number});
  }
  store().forget(sys::now() + Seconds(5), ledger().last_number());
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
