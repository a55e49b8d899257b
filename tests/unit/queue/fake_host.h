// A machine, a clock and supervisors that exist only as values, for the tests of the dispatcher.
//
// FakeHost is what outlives a daemon: attempt files, processes and cards. FakeRunner is one daemon's view of it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "queue/daemon/attempt_report.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/machine.h"
#include "queue/daemon/runner.h"
#include "support.h"

namespace berth::queue {

// Thrown at the point where the daemon is killed.
struct DaemonKilled {};

class FakeHost final : public Machine {
 public:
  enum class Locker : std::uint8_t { kNobody, kDaemon, kSupervisor, kSweeper };
  using AttemptId = std::pair<JobId, std::uint32_t>;

  struct File {
    Attempt attempt;
    Locker locker = Locker::kDaemon;
    // These stand for the supervisor's order.
    std::uint32_t number = 0;
    Grant grant;
  };
  // An attempt of which something of the user's has run.
  struct Run {
    Grant grant;
    bool is_alive = true;
    bool succeeded = false;
  };

  struct Time final : Clock {
    [[nodiscard]] berth::Time now() const override { return berth::Time(std::chrono::floor<Seconds>(passed)); }
    [[nodiscard]] sys::Instant instant() const override { return sys::Instant(passed); }
    Millis passed{1'000'000};
  };

  [[nodiscard]] const sched::Node& node() const override { return hardware; }
  [[nodiscard]] bool is_taken_by_others(const Gpu& card) const override { return taken.contains(card.uuid); }
  bool acquire(const Gpu& card, bool is_joining) override {
    if (is_joining || about_to_be_taken.erase(card.uuid) == 0) return true;
    taken.insert(card.uuid);
    return false;
  }
  void poll() override { ++polls_asked_for; }
  [[nodiscard]] bool has_polled_since(sys::Instant instant) const override { return last_poll >= instant; }
  [[nodiscard]] std::string hardware_fault_on(const Grant& grant) const override {
    for (const Gpu& card : hardware.cards) {
      if (!card.usable() && grant.find(card.uuid) != nullptr) return card.uuid + " fell off the bus";
    }
    return "";
  }
  [[nodiscard]] std::string contained_fault_on(const Grant& /*grant*/, berth::Time since) const override {
    return last_memory_error >= since ? "a memory error" : "";
  }

  // Counts one of the points at which the daemon can be killed.
  void may_kill_daemon() {
    if (kill_after && (*kill_after)-- == 0) throw DaemonKilled();
  }

  // What a supervisor does next with the task in that file.

  static std::optional<Outcome> outcome_asked_for(const File& file) {
    const lifecycle::StopRequests& requests = file.attempt.requests;
    if (requests.cancelled_by) return lifecycle::cancelled_by(*requests.cancelled_by);
    if (requests.requeued_by) return lifecycle::requeued_by(*requests.requeued_by);
    if (requests.preempted) return lifecycle::preempted(*requests.preempted);
    return std::nullopt;
  }
  void start(const JobId& id) {
    File& file = files.at(id);
    if (std::optional<Outcome> stopped = outcome_asked_for(file)) return mark_end(file, *std::move(stopped));
    file.attempt.started = true;
    const bool is_new = runs.emplace(AttemptId(id, file.number), Run{.grant = file.grant}).second;
    EXPECT_TRUE(is_new) << "attempt " << file.number << " of " << to_string(id) << " has run twice";
  }
  void end(const JobId& id, Outcome outcome) {
    File& file = files.at(id);
    Run& run = runs.at({id, file.number});
    run.is_alive = false;
    run.succeeded = outcome.state == JobState::kCompleted;
    mark_end(file, std::move(outcome));
  }
  // The task's processes, if it has any, live on.
  void kill_supervisor(const JobId& id) { files.at(id).locker = Locker::kNobody; }

  void reboot() {
    boot += "+";
    for (auto& [id, file] : files) file.locker = Locker::kNobody;
    for (auto& [id, run] : runs) run.is_alive = false;
  }

  Time clock;
  sched::Node hardware{.cards = {card(0), card(1), card(2)}, .cpus = 2, .memory = 64 * kGiB};
  std::set<std::string> taken;              // By another queue, as the daemon knows.
  std::set<std::string> about_to_be_taken;  // The daemon finds out only when it tries to acquire one.
  std::uint32_t polls_asked_for = 0;
  sys::Instant last_poll;
  berth::Time last_memory_error;
  std::string boot = "boot";
  bool disk_is_full = false;
  std::optional<std::uint32_t> kill_after;
  std::map<JobId, File> files;
  std::map<AttemptId, Run> runs;

 private:
  void mark_end(File& file, Outcome outcome) const {
    file.attempt.ending = {.time = clock.now(), .outcome = std::move(outcome)};
    file.locker = Locker::kNobody;
  }
};

class FakeRunner final : public Runner {
 public:
  using Locker = FakeHost::Locker;

  // The locks of the last daemon went with it.
  explicit FakeRunner(FakeHost& host) : host_(host) {
    for (auto& [id, file] : host_.files) {
      if (file.locker == Locker::kDaemon) file.locker = Locker::kNobody;
    }
  }

  Result<Placement> prepare(const Job& job, const JobId& id, Payload /*payload*/, const Grant& grant) override {
    host_.may_kill_daemon();
    if (host_.disk_is_full) return fail("the disk is full");
    if (host_.files.contains(id)) {
      EXPECT_EQ(host_.files.at(id).locker, Locker::kNobody) << "the attempt file of " << to_string(id) << " is in use";
    }
    host_.files[id] = {.attempt = {.recognised = true, .task = to_string(id)},
                       .number = job.restarts_of(id.task.value_or(0)),
                       .grant = grant};
    return Placement{.boot = host_.boot};
  }
  void launch(const JobId& id) override {
    host_.may_kill_daemon();
    host_.files.at(id).locker = Locker::kSupervisor;
    watched_[id] = host_.boot;
  }
  void abandon(const JobId& id) override {
    host_.may_kill_daemon();
    host_.files.erase(id);
  }
  lifecycle::StopRequests adopt(const RunningTask& task) override {
    if (!reports_.contains(task.id)) watched_[task.id] = task.placement.boot;
    notice(task.id);
    if (!host_.files.contains(task.id)) return {};
    return stop_requests_in(task.id, host_.files.at(task.id).attempt);
  }
  Result<> ask_to_stop(const JobId& id, lifecycle::StopKind kind, const std::string& words) override {
    host_.may_kill_daemon();
    if (!host_.files.contains(id)) return fail("the attempt file is missing");
    request_of_kind(host_.files.at(id).attempt.requests, kind) = words;
    return {};
  }
  void sweep(const RunningTask& task) override {
    host_.may_kill_daemon();
    host_.files.at(task.id).locker = Locker::kSweeper;
    watched_[task.id] = host_.boot;
  }
  [[nodiscard]] StepList steps_of(const RunningTask& /*task*/) const override { return {}; }
  [[nodiscard]] bool has_reports() const override { return !reports_.empty(); }
  std::map<JobId, lifecycle::Event> take_reports() override { return std::exchange(reports_, {}); }
  void remove_files(const JobId& id, bool /*runs_again*/) override {
    host_.may_kill_daemon();
    host_.files.erase(id);
  }

  // The daemon wakes, and reads the task's attempt file as the real one does.
  void notice(const JobId& id) {
    if (!watched_.contains(id)) return;
    AttemptEvidence evidence{.is_from_this_boot = watched_.at(id) == host_.boot};
    if (host_.files.contains(id)) {
      evidence.attempt = host_.files.at(id).attempt;
      evidence.is_locked = host_.files.at(id).locker != Locker::kNobody;
    }
    if (std::optional<lifecycle::Event> report = report_from(id, evidence)) {
      reports_.insert_or_assign(id, *std::move(report));
      watched_.erase(id);
    }
  }
  void notice_all() {
    for (const auto& [id, boot] : std::map(watched_)) notice(id);
  }

 private:
  FakeHost& host_;
  std::map<JobId, std::string> watched_;  // With the boot in which each was started.
  std::map<JobId, lifecycle::Event> reports_;
};

}  // namespace berth::queue
