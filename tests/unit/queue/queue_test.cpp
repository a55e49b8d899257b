#include "queue/attempt_file.h"
#include "queue/channel.h"
#include "queue/daemon/ledger.h"
#include "support.h"
#include "sys/sockets.h"

namespace berth::queue {
namespace {

TEST(AttemptFile, ALineCountsOnlyWhenItIsWhole) {
  const std::string text =
      "berth-attempt 1\nsupervisor 10 20\nstart\nprocess 11 21\nlater addition\ncancel bob\nend 99 CANCELLED 143 15 by "
      "bob\n";
  for (std::size_t size = 0; size <= text.size(); ++size) {
    const Attempt attempt = parse_attempt(text.substr(0, size));
    EXPECT_EQ(attempt.started, size > text.find("\nprocess")) << size;
    EXPECT_EQ(attempt.ending.has_value(), size == text.size()) << size;
  }
  EXPECT_EQ(parse_attempt(text).ending.value_or(Ending()).outcome,
            (Outcome{.state = JobState::kCancelled, .exit_code = 143, .signal = 15, .reason = "by bob"}));
}

TEST(AttemptFile, TextCannotForgeALineOrOutgrowTheFirstBlock) {
  const Scratch folder;
  const std::string path = folder.path() + "/1.attempt";
  const AttemptFile file = must(AttemptFile::create(path, {.number = 1}));
  EXPECT_FALSE(must(AttemptFile::open(path)).try_lock());
  must(file.mark_end(
      {.outcome = {.state = JobState::kFailed, .reason = "x\nend 1 COMPLETED 0 - \n" + std::string(5000, '\1')}}));
  EXPECT_EQ(file.read().ending.value_or(Ending()).outcome.state, JobState::kFailed);
  EXPECT_LT(must(sys::read_file(path)).size(), 1024);
}

TEST(Channel, AFrameIsNothingUntilItsLastByte) {
  auto [near, far] = must(sys::socket_pair());
  Channel reader(std::move(far));
  for (const char byte : make_frame(encode(Forward{.signal = 2}))) {
    EXPECT_FALSE(must(reader.poll<Forward>()));
    must(sys::send_some(near, {&byte, 1}, {}));
  }
  EXPECT_EQ(must(reader.receive<Forward>()).signal, 2);
}

TEST(Channel, RefusesAnotherVersionAndAnOversizedFrameAtTheHeader) {
  for (const auto& [header, message] :
       {std::pair("B\2\1\1\1\0", "wire version 2"), std::pair("B\1\1\1\1\1", "do not understand")}) {
    auto [near, far] = must(sys::socket_pair());
    must(sys::send_some(near, {header, 6}, {}));
    EXPECT_THAT(complaint(Channel(std::move(far)).poll<Forward>()), HasSubstr(message));
  }
}

class LedgerTest : public testing::Test {
 protected:
  JobNumber add(Job job) { return ledger_.add(std::move(job), encode(Payload())); }
  void run(const JobId& id, JobState state) {
    ledger_.start(id, {});
    ledger_.finish(id, {.outcome = {.state = state}}, 1);
    ledger_.settle();
  }
  // What the scheduler would start on a machine with room for all. It must be the same after a restart.
  std::string ready() {
    const auto list = [](Ledger& one) {
      one.settle();
      Strings numbers;
      const sched::Node node{.cpus = 99};
      for (const sched::Start& start : one.plan({.node = node})) {
        numbers.push_back(std::to_string(start.job.job));
        one.reconsider(start.job.job);
      }
      return join(numbers, " ");
    };
    const std::string before = list(ledger_);
    must(store_.commit());
    Ledger restarted(store_, "box", settings_);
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
  Ledger ledger_{store_, "box", settings_};
};

TEST_F(LedgerTest, AnArrayKeepsToItsThrottleAndItsHolds) {
  add({.array = must(parse_array("0-3%2"))});
  EXPECT_EQ(ready(), "1 1");
  ledger().start({1, 0}, {});
  EXPECT_EQ(ready(), "1");
  EXPECT_EQ(ledger().set_held({1}, true), 3);
  EXPECT_EQ(ready(), "");
  EXPECT_EQ(ledger().end_waiting({1, 1}, cancelled_by("alice"), true), 1);
  ledger().put_back({1, 0});
  EXPECT_EQ(ledger().set_held({1, 3}, false), 1);
  EXPECT_EQ(ready(), "1 1");
}

TEST_F(LedgerTest, EachKindOfDependencyIsJudgedOnTheWholeArray) {
  using Kind = Dependency::Kind;
  add({.array = must(parse_array("0-1"))});
  for (const Kind kind : {Kind::kOk, Kind::kNotOk, Kind::kAny, Kind::kStarted})
    add({.after = {{.kind = kind, .job = {1}}}});
  add({.after = {{.job = {1, 0}}}});
  run({1, 0}, JobState::kCompleted);
  EXPECT_EQ(ready(), "1 6");
  ledger().start({1, 1}, {});
  EXPECT_EQ(ready(), "5 6");
  ledger().finish({1, 1}, {.outcome = {.state = JobState::kFailed}}, 1);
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

}  // namespace
}  // namespace berth::queue
