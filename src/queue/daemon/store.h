// queue.db: all that the queue has promised. Only the daemon opens it, and nobody else may read it.
//
// Writes collect in one transaction until commit(), so one sync covers everything that happened in a turn of the event
// loop. They report nothing themselves: the first failure is kept, and commit() returns it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/record.h"
#include "queue/home.h"
#include "queue/order.h"
#include "sys/process.h"
#include "sys/sqlite.h"

namespace berth::queue {

struct Restart {
  std::uint32_t task = 0;
  std::uint32_t count = 0;
  BERTH_FIELDS(task, count)
};

// A job with tasks still to run. An array is one of these however long it is; its waiting tasks are those that have
// no Task yet.
struct Job {
  JobNumber number = 0;
  std::uint64_t token = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  std::string user;
  std::string name;
  Resources resources;
  std::optional<Seconds> time_limit;
  std::optional<Array> array;
  std::vector<Dependency> after;
  std::vector<IndexRange> held;
  Time submitted;
  std::optional<sys::ProcessId> client;  // The command that it is attached to.
  std::string client_boot;
  std::optional<Time> begin;
  std::int32_t priority = 0;
  Requeue requeue = Requeue::kOnRequest;
  // As on Slurm, each task has a number of its own: those that follow the job's, one for each index in its span.
  bool numbers_tasks = false;
  std::vector<Restart> restarts;
  std::string labels;
  Bytes footprint = 0;  // What it counts for against its owner's room in the queue.
  BERTH_FIELDS(number, token, uid, gid, user, name, resources, time_limit, array, after, held, submitted, client,
               client_boot, begin, priority, requeue, numbers_tasks, restarts, labels, footprint)

  [[nodiscard]] std::uint32_t lowest_index() const;
  // 0 where tasks have none.
  [[nodiscard]] JobNumber number_of(std::uint32_t index) const {
    return numbers_tasks ? number + 1 + index - lowest_index() : 0;
  }
  [[nodiscard]] JobNumber last_number() const;
  [[nodiscard]] std::uint32_t restarts_of(std::uint32_t index) const;
  // A plain job has the one index 0.
  [[nodiscard]] JobId task_id(std::uint32_t index) const {
    return {.number = number, .task = array ? std::optional(index) : std::nullopt};
  }
};

// A task that is running or over.
struct Task {
  JobId id;
  std::uint64_t token = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  Record record;
  std::string output;
  std::string boot;
  isolate::Cgroup cgroup;
  JobNumber own_number = 0;
  Resources resources;
  std::optional<Seconds> time_limit;
  std::string labels;
  std::string cpus;  // Those that it is kept to.
  Meter meter;
  std::string errors;  // Their file, unless they follow the output.
  BERTH_FIELDS(id, token, uid, gid, record, output, boot, cgroup, own_number, resources, time_limit, labels, cpus,
               meter, errors)
};

class Store {
 public:
  static Result<Store> open(const Home& home);

  // Random, and made with the file.
  [[nodiscard]] const std::string& queue_id() const { return queue_id_; }
  Result<std::string> setting(std::string_view key);
  void set(std::string_view key, std::string_view value);

  struct Loader {
    std::function<void(JobNumber, std::optional<Job>)> job;  // Nothing if it is unreadable.
    std::function<void(const JobId&)> not_waiting;
    std::function<void(Task)> running;
  };
  // Gives every job, and then their tasks. Returns the highest number ever given out.
  Result<JobNumber> load(const Loader& loader);

  void add_job(const Job& job, std::string_view payload);
  void update_job(const Job& job);
  // Its tasks stay. Its payload, which holds secrets, does not.
  void drop_job(JobNumber number);
  // `unseen` marks a failure that its owner has yet to hear of.
  void put_task(const Task& task, bool unseen);
  void drop_task(const JobId& id);
  // An attempt after which the task waits again is kept only until history has it.
  void put_earlier_attempt(const Task& task);
  void drop_earlier_attempts();
  void mark_seen(const JobId& id);
  void mark_published(const JobId& id);
  void forget(Time before, JobNumber last_number);
  // For a read that the transaction depended on.
  void spoil(Error error);
  // On failure, none of the writes has happened.
  Result<> commit();
  // Empties the write-ahead log, so that no ended job's environment lingers in it.
  void tidy();

  // Nothing if it is unreadable.
  Result<std::optional<Payload>> payload(JobNumber number);
  // The first task that the id covers.
  Result<std::optional<Task>> task(const JobId& id);
  Result<std::optional<Task>> last_task_before(JobNumber number);
  struct Scan {
    std::vector<Task> tasks;
    std::optional<JobId> next;
  };
  Result<Scan> ended_tasks(const std::optional<JobId>& only, const JobId& after, Time since, std::size_t most);
  Result<std::vector<Task>> earlier_attempts();
  Result<Tally> tally(const JobId& id);
  Result<std::optional<JobNumber>> number_for(uid_t uid, std::uint64_t token);
  Result<std::vector<JobNumber>> with_unseen_failures(uid_t uid);
  Result<std::vector<Task>> unpublished(std::int64_t most);

 private:
  explicit Store(sys::Database database) : database_(std::move(database)) {}
  void write(const std::string& sql, const sys::SqlValues& values);
  Result<std::vector<Task>> tasks(const std::string& sql, const sys::SqlValues& values);

  sys::Database database_;
  std::string queue_id_;
  bool in_transaction_ = false;
  Result<> health_;
};

}  // namespace berth::queue
