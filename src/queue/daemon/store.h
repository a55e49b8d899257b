// queue.db: all that the queue has promised. Only the daemon opens it, and nobody else may read it.
//
// Writes collect in one transaction until commit(), so one sync covers everything that happened in a turn of the event
// loop. They report nothing themselves: the first failure is kept, and commit() returns it.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "model/job.h"
#include "model/record.h"
#include "queue/daemon/job.h"
#include "queue/home.h"
#include "queue/order.h"
#include "sys/sqlite.h"

namespace berth::queue {

class Store {
 public:
  static Result<Store> open(const Home& home);
  // A new store that has no file, and so costs no sync.
  static Result<Store> open_in_memory();

  // A random name, which is made with the file.
  [[nodiscard]] const std::string& queue_id() const { return queue_id_; }
  Result<std::string> setting(std::string_view key);
  void set(std::string_view key, std::string_view value);

  struct Loader {
    std::function<void(JobNumber, std::optional<Job>)> job;  // Nothing if it is unreadable.
    std::function<void(const JobId&)> not_waiting;
    std::function<void(StoredTask)> running;
  };
  // Gives every job, and then their tasks. Returns the highest number ever given out.
  Result<JobNumber> load(const Loader& loader);

  void add_job(const Job& job, std::string_view payload);
  void update_job(const Job& job);
  // The job's tasks stay. Its payload, which holds secrets, does not.
  void drop_job(JobNumber number);
  // `unseen` marks a failure that its owner has yet to hear of.
  void put_task(const StoredTask& task, bool unseen);
  void drop_task(const JobId& id);
  // An attempt after which the task waits again is kept only until history has it.
  void put_earlier_attempt(const StoredTask& task);
  void drop_earlier_attempts();
  void mark_seen(const JobId& id);
  void mark_published(const JobId& id);
  void forget(Time before, JobNumber last_number);
  // Makes the next commit fail, because a read that the transaction depended on has failed.
  void fail_transaction(Error error);
  // On failure, none of the writes has happened.
  Result<> commit();
  // Empties the write-ahead log, so that no ended job's environment lingers in it.
  void tidy();

  // Returns nothing if the payload is unreadable.
  Result<std::optional<Payload>> payload(JobNumber number);
  // The first task that the id covers.
  Result<std::optional<StoredTask>> task(const JobId& id);
  Result<std::optional<StoredTask>> last_task_before(JobNumber number);
  struct Scan {
    std::vector<StoredTask> tasks;
    std::optional<JobId> next;
  };
  Result<Scan> ended_tasks(const std::optional<JobId>& only, const JobId& after, Time since, std::size_t most);
  Result<std::vector<StoredTask>> earlier_attempts();
  Result<Tally> tally(const JobId& id);
  Result<std::optional<JobNumber>> number_for(uid_t uid, std::uint64_t token);
  Result<std::vector<JobNumber>> with_unseen_failures(uid_t uid);
  Result<std::vector<StoredTask>> unpublished(std::int64_t most);

 private:
  explicit Store(sys::Database database) : database_(std::move(database)) {}
  void write(const std::string& sql, const sys::SqlValues& values);
  Result<std::vector<StoredTask>> tasks(const std::string& sql, const sys::SqlValues& values);

  sys::Database database_;
  std::string queue_id_;
  bool in_transaction_ = false;
  Result<> health_;
};

}  // namespace berth::queue
