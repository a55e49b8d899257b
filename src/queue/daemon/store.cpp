#include "queue/daemon/store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>

#include "sys/files.h"
#include "sys/host.h"

namespace berth::queue {
namespace {

using sys::Blob;
using sys::Row;

// Each `body` is a Job, a Payload or a StoredTask, in the encoding of base/codec.h. Payloads are apart from jobs, so
// that loading the queue does not read them. `task` is -1 for a plain job, and `state` is a JobState. The partial
// indexes are empty nearly all the time.
constexpr std::array kMigrations = {R"(
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE jobs (number INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE payloads (number INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE tasks (
  job INTEGER NOT NULL, task INTEGER NOT NULL, uid INTEGER NOT NULL, token INTEGER NOT NULL, state INTEGER NOT NULL,
  ended INTEGER, unseen INTEGER NOT NULL, unpublished INTEGER NOT NULL, body BLOB NOT NULL,
  PRIMARY KEY (job, task)) WITHOUT ROWID;
CREATE TABLE earlier_attempts (body BLOB NOT NULL);
CREATE INDEX tasks_unseen ON tasks (uid) WHERE unseen;
CREATE INDEX tasks_unpublished ON tasks (unpublished) WHERE unpublished;
INSERT INTO settings VALUES ('id', lower(hex(randomblob(4))));
)"};

std::int64_t task_column(const JobId& id) { return id.task ? std::int64_t{*id.task} : -1; }

JobId id_in(const Row& row) {
  const std::int64_t task = row.integer(1);
  return {.number = row.integer(0), .task = task < 0 ? std::nullopt : std::optional(static_cast<std::uint32_t>(task))};
}

// For "job = ? AND task BETWEEN ? AND ?".
sys::SqlValues covered_by(const JobId& id) {
  return {id.number, task_column(id), std::int64_t{id.task.value_or(std::numeric_limits<std::uint32_t>::max())}};
}

std::int64_t code_of(JobState state) { return static_cast<std::int64_t>(state); }

constexpr std::size_t kLogPages = 500;

// A sync that must also record the file's growth takes twice as long. SQLite ignores whatever follows the last valid
// frame of its log, and starts from the top again after each checkpoint.
void lengthen_log(const std::string& path) {
  constexpr off_t kLength = (kLogPages + 32) * (4096 + 24);
  const Result<sys::Fd> log = sys::open_file(path, O_WRONLY | O_APPEND);
  // In small pieces, or the kernel would keep it in large pages and write a whole one for each change.
  const std::string zeros(4096, '\0');
  while (log && ::lseek(log->get(), 0, SEEK_END) < kLength && sys::write_all(log->get(), zeros, path)) {
  }
  if (log) ::fdatasync(log->get());
}

// A queue that starts afresh beside an earlier one's files must not give out their numbers again.
JobNumber highest_number_in(const Home& home) {
  JobNumber highest = 0;
  for (const std::string& folder : {home.run_folder(), home.logs_folder()}) {
    for (const std::string& name : sys::list_folder(folder))
      highest = std::max(highest, job_of_file(name).value_or(JobId()).number);
  }
  return highest;
}

}  // namespace

Result<Store> Store::open(const Home& home) {
  const auto file = sys::status_of(home.queue_file());
  sys::Database database = TRY(sys::Database::open(home.queue_file(), sys::Database::Access::kWrite, Seconds(1)));
  // SQLite would take this for a new database and delete its log. The run folder is made only after the schema.
  if (file && file->st_size == 0 && sys::exists(home.run_folder())) return database.damaged("the file is empty");
  // Exclusive locking needs no shared memory, so the queue also opens on a full disk.
  TRY(database.script("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"));
  // A statement's journal would otherwise spill, environments and all, into a temporary file that stays open.
  TRY(database.script("PRAGMA temp_store = MEMORY"));
  const bool is_new = TRY(database.version(kMigrations.size())) == 0;
  TRY(database.migrate(kMigrations));
  TRY(database.script(fmt::format("PRAGMA wal_autocheckpoint = {}", kLogPages).c_str()));
  lengthen_log(home.queue_file() + "-wal");

  Store store(std::move(database));
  store.queue_id_ = TRY(store.setting("id"));
  if (is_new) store.set("last_number", std::to_string(highest_number_in(home)));
  TRY(store.commit());
  return store;
}

Result<Store> Store::open_in_memory() {
  sys::Database database = TRY(sys::Database::open(":memory:", sys::Database::Access::kWrite, Seconds(0)));
  TRY(database.migrate(kMigrations));
  Store store(std::move(database));
  store.queue_id_ = TRY(store.setting("id"));
  return store;
}

Result<std::string> Store::setting(std::string_view key) {
  std::string value;
  TRY(database_.run("SELECT value FROM settings WHERE key = ?", {key}, [&](const Row& row) { value = row.bytes(0); }));
  return value;
}

void Store::set(std::string_view key, std::string_view value) {
  write("REPLACE INTO settings VALUES (?, ?)", {key, value});
}

Result<JobNumber> Store::load(const Loader& loader) {
  JobNumber highest = to_number<JobNumber>(TRY(setting("last_number"))).value_or(0);
  TRY(database_.run("SELECT number, body FROM jobs", {}, [&](const Row& row) {
    highest = std::max(highest, row.integer(0));
    loader.job(row.integer(0), decode<Job>(row.bytes(1)));
  }));
  std::optional<JobId> unreadable;
  TRY(database_.run("SELECT job, task, state, tasks.body FROM jobs CROSS JOIN tasks ON job = number", {},
                    [&](const Row& row) {
                      loader.not_waiting(id_in(row));
                      if (row.integer(2) != code_of(JobState::kRunning)) return;
                      if (std::optional<StoredTask> task = decode<StoredTask>(row.bytes(3))) {
                        loader.running(*std::move(task));
                      } else {
                        unreadable = id_in(row);
                      }
                    }));
  // Without it, nobody knows which cards are taken.
  if (unreadable) return database_.damaged(fmt::format("the running job {} is unreadable", to_string(*unreadable)));
  const std::optional<JobNumber> last_task = TRY(database_.integer("SELECT max(job) FROM tasks"));
  return std::max(highest, last_task.value_or(0));
}

void Store::write(const std::string& sql, const sys::SqlValues& values) {
  if (health_ && !std::exchange(in_transaction_, true)) health_ = database_.run("BEGIN");
  if (health_) health_ = database_.run(sql, values);
}

void Store::add_job(const Job& job, std::string_view payload) {
  if (job.last_number() > job.number) set("last_number", std::to_string(job.last_number()));
  write("INSERT INTO jobs VALUES (?, ?)", {job.number, Blob{encode(job)}});
  write("INSERT INTO payloads VALUES (?, ?)", {job.number, Blob{payload}});
}

void Store::update_job(const Job& job) {
  write("UPDATE jobs SET body = ? WHERE number = ?", {Blob{encode(job)}, job.number});
}

void Store::drop_job(JobNumber number) {
  write("DELETE FROM jobs WHERE number = ?", {number});
  write("DELETE FROM payloads WHERE number = ?", {number});
}

void Store::put_task(const StoredTask& task, bool unseen) {
  const std::optional<Time>& ended = task.record.ended;
  write("REPLACE INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?6 IS NOT NULL, ?8)",
        {task.id.number, task_column(task.id), std::int64_t{task.uid}, static_cast<std::int64_t>(task.token),
         code_of(task.record.outcome.state), ended ? sys::SqlValue(ended->time_since_epoch().count()) : sys::SqlValue(),
         std::int64_t{unseen ? 1 : 0}, Blob{encode(task)}});
}

void Store::drop_task(const JobId& id) {
  write("DELETE FROM tasks WHERE job = ? AND task = ?", {id.number, task_column(id)});
}

void Store::mark_seen(const JobId& id) {
  write("UPDATE tasks SET unseen = 0 WHERE job = ? AND task BETWEEN ? AND ? AND unseen", covered_by(id));
}

void Store::mark_published(const JobId& id) {
  write("UPDATE tasks SET unpublished = 0 WHERE job = ? AND task = ?", {id.number, task_column(id)});
}

void Store::forget(Time before, JobNumber last_number) {
  set("last_number", std::to_string(last_number));
  write(
      "DELETE FROM tasks WHERE job NOT IN (SELECT number FROM jobs) AND job IN "
      "(SELECT job FROM tasks GROUP BY job HAVING max(ended) < ? AND NOT max(unpublished))",
      {before.time_since_epoch().count()});
}

void Store::fail_transaction(Error error) {
  if (health_) health_ = Failure(std::move(error));
}

Result<> Store::commit() {
  if (std::exchange(in_transaction_, false) && health_) health_ = database_.run("COMMIT");
  if (!health_) database_.roll_back();
  return std::exchange(health_, {});
}

void Store::tidy() { static_cast<void>(database_.script("PRAGMA wal_checkpoint(TRUNCATE)")); }

Result<std::optional<Payload>> Store::payload(JobNumber number) {
  std::optional<Payload> found;
  TRY(database_.run("SELECT body FROM payloads WHERE number = ?", {number},
                    [&](const Row& row) { found = decode<Payload>(row.bytes(0)); }));
  return found;
}

Result<std::vector<StoredTask>> Store::tasks(const std::string& sql, const sys::SqlValues& values) {
  std::vector<StoredTask> found;
  TRY(database_.run(sql, values, [&](const Row& row) {
    if (std::optional<StoredTask> task = decode<StoredTask>(row.bytes(0))) found.push_back(*std::move(task));
  }));
  return found;
}

Result<std::optional<StoredTask>> Store::task(const JobId& id) {
  std::vector<StoredTask> found =
      TRY(tasks("SELECT body FROM tasks WHERE job = ? AND task BETWEEN ? AND ? LIMIT 1", covered_by(id)));
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

Result<Tally> Store::tally(const JobId& id) {
  constexpr std::size_t kMostExamples = 10;
  Tally tally;
  TRY(database_.run("SELECT state, body FROM tasks WHERE job = ? AND task BETWEEN ? AND ? AND ended IS NOT NULL",
                    covered_by(id), [&](const Row& row) {
                      const bool completed = row.integer(0) == code_of(JobState::kCompleted);
                      ++(completed ? tally.completed : tally.not_completed);
                      if (completed || tally.examples.size() == kMostExamples) return;
                      if (std::optional<StoredTask> task = decode<StoredTask>(row.bytes(1)))
                        tally.examples.push_back(std::move(task->record));
                    }));
  return tally;
}

Result<std::optional<JobNumber>> Store::number_for(uid_t uid, std::uint64_t token) {
  // Only a command whose connection broke asks, and it asks about one of the newest jobs.
  return database_.integer(
      "SELECT job FROM tasks WHERE job > (SELECT max(job) FROM tasks) - 100000 AND uid = ? AND token = ? ORDER BY job "
      "DESC LIMIT 1",
      {std::int64_t{uid}, static_cast<std::int64_t>(token)});
}

Result<std::vector<JobNumber>> Store::with_unseen_failures(uid_t uid) {
  std::vector<JobNumber> numbers;
  TRY(database_.run("SELECT DISTINCT job FROM tasks WHERE uid = ? AND unseen", {std::int64_t{uid}},
                    [&](const Row& row) { numbers.push_back(row.integer(0)); }));
  return numbers;
}

Result<std::vector<StoredTask>> Store::unpublished(std::int64_t most) {
  return tasks("SELECT body FROM tasks INDEXED BY tasks_unpublished WHERE unpublished LIMIT ?", {most});
}

void Store::put_earlier_attempt(const StoredTask& task) {
  write("INSERT INTO earlier_attempts VALUES (?)", {Blob{encode(task)}});
}
void Store::drop_earlier_attempts() { write("DELETE FROM earlier_attempts", {}); }
Result<std::vector<StoredTask>> Store::earlier_attempts() { return tasks("SELECT body FROM earlier_attempts", {}); }

Result<std::optional<StoredTask>> Store::last_task_before(JobNumber number) {
  std::vector<StoredTask> found =
      TRY(tasks("SELECT body FROM tasks WHERE job < ? ORDER BY job DESC, task DESC LIMIT 1", {number}));
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

Result<Store::Scan> Store::ended_tasks(const std::optional<JobId>& only, const JobId& after, Time since,
                                       std::size_t most) {
  constexpr std::int64_t kMostRows = 20'000;
  Scan scan;
  std::int64_t rows = 0;
  const bool starts_at_it = only && after.number == 0;
  TRY(
      database_.run("SELECT job, task, CASE WHEN ended >= ? THEN body END FROM tasks WHERE (job, task) > (?, ?) AND "
                    "(job, task) <= (?, ?) ORDER BY job, task LIMIT ?",
                    {since.time_since_epoch().count(), starts_at_it ? only->number : after.number,
                     starts_at_it ? task_column(*only) - 1 : task_column(after), only ? only->number : INT64_MAX,
                     std::int64_t{only.value_or(JobId()).task.value_or(UINT32_MAX)}, kMostRows},
                    [&](const Row& row) {
                      if (scan.next) return;
                      if (std::optional<StoredTask> task = decode<StoredTask>(row.bytes(2)))
                        scan.tasks.push_back(*std::move(task));
                      if (++rows == kMostRows || scan.tasks.size() == most) scan.next = id_in(row);
                    }));
  return scan;
}

}  // namespace berth::queue
