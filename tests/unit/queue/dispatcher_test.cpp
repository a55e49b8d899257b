#include "queue/daemon/dispatcher.h"

#include <functional>
#include <memory>
#include <random>

#include "fake_host.h"
#include "support.h"

namespace berth::queue {
namespace {

using Locker = FakeHost::Locker;

// A queue on a fake host, whose daemon can be killed at any point. The store is the real one, in memory.
class FakeQueue {
 public:
  FakeQueue() { restart(); }

  void restart() {
    host_.kill_after.reset();
    store_.fail_transaction({});
    static_cast<void>(store_.commit());
    daemon_ = std::make_unique<Parts>(store_, settings_, host_);
    must(daemon_->dispatcher.reload());
  }

  // One turn of the daemon, in which `command` arrives. Returns whether the command was acknowledged.
  bool turn(const std::function<bool()>& command = [] { return true; }) {
    bool acknowledged = false;
    try {
      const bool accepted = command();
      host_.may_kill_daemon();
      dispatcher().collect();
      host_.may_kill_daemon();
      dispatcher().place();
      host_.may_kill_daemon();
      if (host_.disk_is_full) store_.fail_transaction({.message = "the disk is full"});
      if (!dispatcher().commit()) {
        must(dispatcher().reload());
        return false;
      }
      // The reply could be lost with the daemon, but then the command asks again, and is told the same.
      acknowledged = accepted;
      dispatcher().carry_out();
    } catch (const DaemonKilled&) {
      restart();
    }
    return acknowledged;
  }

  // Returns the job's number, or 0 if it was not acknowledged.
  JobNumber submit(const Job& job, bool is_held = false, Streams streams = {}) {
    JobNumber number = 0;
    const Payload payload{
        .owner = {.uid = job.uid}, .work = {.argv = {"true"}, .submit_folder = "/"}, .streams = std::move(streams)};
    const bool acknowledged = turn([&] {
      number = ledger().add(job, encode(payload), {.is_held = is_held});
      return true;
    });
    return acknowledged ? number : 0;
  }

  // Every attempt that the store has, by task and number.
  std::map<FakeHost::AttemptId, Record> records() {
    std::vector<StoredTask> rows = must(store_.earlier_attempts());
    must(store_.each_ended_task(
        [&](const StoredTask& row, bool /*is_unseen*/, bool /*is_published*/) { rows.push_back(row); }));
    std::map<FakeHost::AttemptId, Record> records;
    for (const StoredTask& row : rows) {
      const bool is_new = records.emplace(std::pair(row.id, row.record.attempt), row.record).second;
      EXPECT_TRUE(is_new) << "an attempt of " << to_string(row.id) << " is recorded twice";
    }
    return records;
  }

  FakeHost& host() { return host_; }
  FakeRunner& runner() { return daemon_->runner; }
  Ledger& ledger() { return daemon_->ledger; }
  Dispatcher& dispatcher() { return daemon_->dispatcher; }

 private:
  struct Parts {
    Parts(Store& store, const config::Settings& settings, FakeHost& host)
        : runner(host),
          ledger(store, "box", settings, host.clock),
          dispatcher(store, ledger, runner, host, host.clock) {}
    FakeRunner runner;
    Ledger ledger;
    Dispatcher dispatcher;
  };

  FakeHost host_;
  config::Settings settings_;
  Store store_ = must(Store::open_in_memory());
  std::unique_ptr<Parts> daemon_;
};

// One seeded history of a queue: users, supervisors, cards and the daemon act in a random order.
class Mayhem {
 public:
  explicit Mayhem(std::uint32_t seed) : random_(seed) {}

  void act() {
    if (one_in(6)) host_.kill_after = below(8);
    if (one_in(12)) queue_.restart();
    if (one_in(25)) host_.disk_is_full = true;
    if (one_in(3)) host_.disk_is_full = false;
    host_.clock.passed += Millis(below(one_in(20) ? 40'000 : 700));
    const std::uint32_t choice = below(20);
    if (choice < 2) {
      submit();
    } else if (choice < 4) {
      command();
    } else if (choice < 6) {
      trouble_the_machine();
    } else if (choice < 14) {
      let_a_supervisor_act();
    } else {
      queue_.turn();
    }
    expect_no_card_is_booked_twice();
  }

  // Mends the machine, and lets everything run to its end.
  void calm_down() {
    host_.kill_after.reset();
    host_.disk_is_full = false;
    host_.taken.clear();
    host_.about_to_be_taken.clear();
    for (Gpu& card : host_.hardware.cards) card.health = GpuHealth::kOk;
    for (const JobId& id : acknowledged_) queue_.ledger().feed_waiting(id, lifecycle::event::Released());
    for (int turns = 0; turns < 500 && !queue_.ledger().jobs().empty(); ++turns) {
      host_.clock.passed += Seconds(2);
      for (const JobId& id : supervised()) move_on(id, JobState::kCompleted);
      queue_.runner().notice_all();
      queue_.turn();
      expect_no_card_is_booked_twice();
    }
    EXPECT_THAT(queue_.ledger().jobs(), IsEmpty());
  }

  void expect_every_task_has_one_ending() {
    const std::map<FakeHost::AttemptId, Record> records = queue_.records();
    std::size_t attempts = 0;
    for (const JobId& id : acknowledged_) {
      std::uint32_t number = 0;
      while (records.contains({id, number}) && runs_again(records.at({id, number}).outcome.state)) ++number;
      EXPECT_TRUE(records.contains({id, number})) << to_string(id) << " is lost at attempt " << number;
      attempts += number + 1;
      if (cancelled_at_.contains(id)) {
        EXPECT_LE(number, cancelled_at_.at(id)) << to_string(id) << " was requeued after it had been cancelled";
      }
    }
    EXPECT_EQ(records.size(), attempts) << "an attempt follows an ending, or a job that was refused has run";
  }

  void expect_records_are_true() {
    const std::map<FakeHost::AttemptId, Record> records = queue_.records();
    for (const auto& [id, run] : host_.runs) {
      ASSERT_TRUE(records.contains(id)) << to_string(id.first) << " ran, and has no record";
      EXPECT_EQ(name_cards(records.at(id).gpus), name_cards(run.grant.gpus()));
      EXPECT_FALSE(run.is_alive) << to_string(id.first) << " has outlived its record";
    }
    for (const auto& [id, record] : records) {
      if (record.outcome.state == JobState::kCompleted) {
        EXPECT_TRUE(host_.runs.contains(id) && host_.runs.at(id).succeeded) << to_string(id.first);
      }
    }
  }

  void count_outcomes(std::map<JobState, int>& counts) {
    for (const auto& [id, record] : queue_.records()) ++counts[record.outcome.state];
  }

 private:
  static bool runs_again(JobState state) { return state == JobState::kRequeued || state == JobState::kPreempted; }
  std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(random_() % limit); }
  bool one_in(std::uint32_t count) { return below(count) == 0; }

  void submit() {
    Job job{.uid = below(2), .user = "alice", .request = {.resources = {.gpus = below(3)}}};
    if (one_in(4) && job.request.resources.gpus > 0) job.request.resources.gpu_share = 15 * kGiB;
    if (one_in(2)) job.request.requeue = Requeue::kAlsoAfterFaults;
    if (one_in(3)) job.request.array = must(parse_array(one_in(2) ? "0-2" : "0-2%1"));
    job.request.preemptible = one_in(2);
    job.request.singleton = one_in(10);
    if (one_in(8)) job.request.begin = host_.clock.now() + Seconds(below(20));
    if (one_in(4) && !acknowledged_.empty())
      job.after = {
          {.kind = static_cast<Dependency::Kind>(below(4)), .job = acknowledged_[below(acknowledged_.size())]}};
    job.number = queue_.submit(job, one_in(8));
    if (job.number == 0) return;
    for (std::uint32_t index = 0; index < (job.request.array ? 3U : 1U); ++index)
      acknowledged_.push_back(job.task_id(index));
  }

  void command() {
    std::vector<JobId> live = acknowledged_;
    std::erase_if(live, [&](const JobId& id) { return !queue_.ledger().is_live(id); });
    if (live.empty()) return;
    const JobId id = live[below(live.size())];
    const std::uint32_t choice = below(4);
    if (choice == 0) {
      queue_.turn([&] { return queue_.dispatcher().requeue(id, "root").has_value(); });
    } else if (choice == 1) {
      const lifecycle::Event event =
          one_in(2) ? lifecycle::Event(lifecycle::event::Held()) : lifecycle::event::Released();
      queue_.turn([&] { return queue_.ledger().feed_waiting({.number = id.number}, event) > 0; });
    } else {
      const std::uint32_t attempt = queue_.ledger().job_of(id).restarts_of(id.task.value_or(0));
      if (queue_.turn([&] { return queue_.dispatcher().cancel(id, "root").has_value(); }))
        cancelled_at_.try_emplace(id, attempt);
    }
  }

  void trouble_the_machine() {
    Gpu& card = host_.hardware.cards[below(host_.hardware.cards.size())];
    const std::uint32_t choice = below(16);
    if (choice < 3) {
      card.health = GpuHealth::kDrained;
    } else if (choice < 9) {
      card.health = GpuHealth::kOk;
      host_.taken.clear();
    } else if (choice < 10) {
      host_.about_to_be_taken.insert(card.uuid);
    } else if (choice < 11) {
      host_.last_memory_error = host_.clock.now();
    } else if (choice < 15) {
      host_.last_poll = host_.clock.instant();
    } else {
      host_.reboot();
      queue_.restart();
    }
  }

  [[nodiscard]] std::vector<JobId> supervised() const {
    std::vector<JobId> ids;
    for (const auto& [id, file] : host_.files) {
      if (file.locker == Locker::kSupervisor || file.locker == Locker::kSweeper) ids.push_back(id);
    }
    return ids;
  }

  // Starts the task, or else ends it with that state.
  void move_on(const JobId& id, JobState state) {
    const FakeHost::File& file = host_.files.at(id);
    if (file.locker == Locker::kSweeper) return host_.end(id, {.state = JobState::kLost});
    if (!file.attempt.started) return host_.start(id);
    // The task may end by itself before its supervisor has heard of a request to stop.
    const std::optional<Outcome> stopped = one_in(3) ? std::nullopt : FakeHost::outcome_asked_for(file);
    host_.end(id, stopped.value_or(Outcome{.state = state}));
  }

  void let_a_supervisor_act() {
    const std::vector<JobId> ids = supervised();
    if (ids.empty()) return queue_.runner().notice_all();
    const JobId id = ids[below(ids.size())];
    const std::vector states = {JobState::kCompleted, JobState::kFailed, JobState::kFailed, JobState::kTimeout};
    if (one_in(7)) {
      host_.kill_supervisor(id);
    } else {
      move_on(id, states[below(states.size())]);
    }
    if (!one_in(4)) queue_.runner().notice_all();
  }

  // This counts the processes that are alive on the host, and not what the daemon believes.
  void expect_no_card_is_booked_twice() const {
    std::map<std::string, Bytes> booked;
    std::set<JobId> alive;
    for (const auto& [id, run] : host_.runs) {
      if (!run.is_alive) continue;
      EXPECT_TRUE(alive.insert(id.first).second) << "two attempts of " << to_string(id.first) << " run at once";
      for (const Grant::Card& card : run.grant.cards) booked[card.gpu.uuid] += card.share > 0 ? card.share : 40 * kGiB;
    }
    for (const auto& [uuid, memory] : booked) EXPECT_LE(memory, 40 * kGiB) << uuid << " is booked twice";
  }

  std::mt19937 random_;
  FakeQueue queue_;
  FakeHost& host_ = queue_.host();
  std::vector<JobId> acknowledged_;
  std::map<JobId, std::uint32_t> cancelled_at_;  // The attempt that each was at.
};

TEST(DispatcherProperty, NoOrderOfEventsAndRestartsLosesATaskRunsOneTwiceOrBooksACardTwice) {
  std::map<JobState, int> outcomes;
  for (std::uint32_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Mayhem mayhem(seed);
    for (int event = 0; event < 200 && !HasFailure(); ++event) mayhem.act();
    mayhem.calm_down();
    mayhem.expect_every_task_has_one_ending();
    mayhem.expect_records_are_true();
    mayhem.count_outcomes(outcomes);
  }
  using enum JobState;
  for (const JobState state : {kCompleted, kFailed, kTimeout, kCancelled, kRequeued, kPreempted, kLost})
    EXPECT_GT(outcomes[state], 50) << "the histories hardly reach " << to_string(state);
}

TEST(Dispatcher, AFailedTaskKeepsItsCardUntilAPollOrItsDeadline) {
  FakeQueue queue;
  FakeHost& host = queue.host();
  const JobId id{queue.submit({.request = {.resources = {.gpus = 3}, .requeue = Requeue::kAlsoAfterFaults}})};
  const JobId next{queue.submit({.request = {.resources = {.gpus = 1}}})};
  host.start(id);
  host.end(id, {.state = JobState::kFailed});
  queue.runner().notice(id);
  queue.turn();
  EXPECT_GT(host.polls_asked_for, 0);
  EXPECT_THAT(queue.dispatcher().deadlines(), testing::Contains(host.clock.instant() + Millis(200)));

  host.clock.passed += lifecycle::kLongestWaitForPoll - Millis(1);
  queue.turn();
  EXPECT_TRUE(queue.ledger().is_waiting(next));
  host.clock.passed += Millis(1);
  queue.turn();
  EXPECT_EQ(queue.records().at({id, 0}).outcome.state, JobState::kFailed);
  EXPECT_TRUE(queue.ledger().running().contains(next));
}

TEST(Dispatcher, APreemptionGoesOnThroughARestartAndStopsNoSecondTask) {
  FakeQueue queue;
  FakeHost& host = queue.host();
  std::vector<JobId> lent;
  while (lent.size() < 3) {
    lent.push_back({queue.submit({.request = {.resources = {.gpus = 1}, .preemptible = true}})});
    host.start(lent.back());
    host.clock.passed += Seconds(5);
  }
  const JobId ordinary{queue.submit({.request = {.resources = {.gpus = 1}}})};
  queue.restart();
  queue.turn();
  for (const JobId& id : lent) EXPECT_EQ(host.files.at(id).attempt.requests.any(), id == lent.back());

  host.end(lent.back(), FakeHost::outcome_asked_for(host.files.at(lent.back())).value_or(Outcome()));
  queue.restart();
  queue.turn();
  EXPECT_EQ(queue.records().at({lent.back(), 0}).outcome.state, JobState::kPreempted);
  queue.turn();
  EXPECT_TRUE(queue.ledger().running().contains(ordinary));
  EXPECT_TRUE(queue.ledger().is_waiting(lent.back()));
}

TEST(Dispatcher, BacksOffWhileTheDiskIsFullAndSaysWhy) {
  FakeQueue queue;
  FakeHost& host = queue.host();
  const JobId id{queue.submit({.request = {.begin = host.clock.now() + Seconds(5)}})};
  EXPECT_THAT(queue.dispatcher().deadlines(), testing::Contains(host.clock.instant() + Seconds(5)));

  host.clock.passed += Seconds(5);
  host.disk_is_full = true;
  queue.turn();
  EXPECT_EQ(queue.dispatcher().obstacle(), "the disk is full");
  EXPECT_THAT(queue.dispatcher().deadlines(), ElementsAre(host.clock.instant() + Seconds(1)));

  host.disk_is_full = false;
  queue.turn();
  EXPECT_TRUE(queue.ledger().is_waiting(id));
  host.clock.passed += Seconds(1);
  queue.turn();
  EXPECT_TRUE(queue.ledger().running().contains(id));
  EXPECT_EQ(queue.dispatcher().obstacle(), "");
}

TEST(Dispatcher, AStoredFileNameThatComesToTooMuchFailsItsJobUnrun) {
  FakeQueue queue;
  const Streams streams{.output = join(Strings(2000, "%x"), "")};
  const JobId id{queue.submit({.request = {.name = std::string(kLongestName, 'n')}}, false, streams)};
  const Outcome outcome = queue.records().at({id, 0}).outcome;
  EXPECT_EQ(outcome.state, JobState::kFailed);
  EXPECT_THAT(outcome.reason, HasSubstr("with its pattern filled in, is 512001 bytes long"));
  EXPECT_THAT(queue.host().files, IsEmpty());
}

TEST(AttemptReport, FollowsTheRulesOfTheAttemptFile) {
  const auto report = [](std::string_view lines, bool is_locked, bool is_from_this_boot = true) -> std::string {
    const std::optional<lifecycle::Event> event =
        report_from({7}, {parse_attempt(lines), is_locked, is_from_this_boot});
    if (!event) return "none";
    if (const auto* const lost = std::get_if<lifecycle::event::SupervisorLost>(&*event))
      return lost->had_started ? "lost" : "not started";
    return std::holds_alternative<lifecycle::event::Ended>(*event) ? "ended" : "vanished";
  };
  EXPECT_EQ(report("berth-attempt 1\ntask 7\nstart\n", true), "none");
  EXPECT_EQ(report("berth-attempt 1\ntask 7\nstart\n", false), "lost");
  EXPECT_EQ(report("berth-attempt 1\ntask 7\n", false), "not started");
  EXPECT_EQ(report("berth-attempt 1\ntask 7\n", false, false), "vanished") << "a reboot can lose the start mark";
  EXPECT_EQ(report("", false), "vanished");
  EXPECT_EQ(report("berth-attempt 1\ntask 7\nend 9 COMPLETED 0 - \n", true, false), "ended");
  EXPECT_EQ(report("berth-attempt 1\ntask 6\nend 9 COMPLETED 0 - \n", false), "vanished");
}

}  // namespace
}  // namespace berth::queue
