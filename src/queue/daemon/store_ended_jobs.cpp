// The part of the store that keeps jobs after their end. archive.h decides for how long.
#include "base/codec.h"
#include "queue/daemon/store.h"
#include "sys/sqlite.h"

namespace berth::queue {
namespace {

// From the columns number, uid, size and ended.
Store::KeptSize kept_size_in(const sys::Row& row) {
  return {.job = row.integer(0),
          .uid = static_cast<uid_t>(row.integer(1)),
          .size = static_cast<Bytes>(row.integer(2)),
          .ended = Time(Seconds(row.integer(3)))};
}

// From the columns body and ended.
std::optional<Store::EndedJob> ended_job_in(const sys::Row& row) {
  std::optional<Job> job = decode<Job>(row.bytes(0));
  if (!job) return std::nullopt;
  return Store::EndedJob{.job = *std::move(job), .ended = Time(Seconds(row.integer(1)))};
}

}  // namespace

void Store::keep_job(const Job& job, Time ended) {
  write("DELETE FROM jobs WHERE number = ?", {job.number});
  write("REPLACE INTO ended_jobs VALUES (?, ?, ?, ?, ?)",
        {job.number, std::int64_t{job.uid}, ended.time_since_epoch().count(), static_cast<std::int64_t>(job.footprint),
         sys::Blob{encode(job)}});
}

void Store::revive_job(const Job& job) {
  write("DELETE FROM ended_jobs WHERE number = ?", {job.number});
  write("INSERT INTO jobs VALUES (?, ?)", {job.number, sys::Blob{encode(job)}});
}

void Store::drop_ended_job(JobNumber number) {
  write("DELETE FROM ended_jobs WHERE number = ?", {number});
  write("DELETE FROM payloads WHERE number = ?", {number});
}

Result<std::optional<Store::EndedJob>> Store::ended_job(JobNumber number) {
  std::optional<EndedJob> found;
  TRY(database_.run("SELECT body, ended FROM ended_jobs WHERE number = ?", {number},
                    [&](const sys::Row& row) { found = ended_job_in(row); }));
  return found;
}

Result<> Store::each_ended_job(const std::function<void(const EndedJob&)>& each) {
  return database_.run("SELECT body, ended FROM ended_jobs", {}, [&](const sys::Row& row) {
    if (const std::optional<EndedJob> job = ended_job_in(row)) each(*job);
  });
}

Result<std::vector<Store::KeptSize>> Store::kept_by_user() {
  std::vector<KeptSize> sizes;
  TRY(database_.run("SELECT 0, uid, sum(size), min(ended) FROM ended_jobs GROUP BY uid", {},
                    [&](const sys::Row& row) { sizes.push_back(kept_size_in(row)); }));
  return sizes;
}

Result<> Store::each_kept_job(uid_t user, const std::function<bool(const KeptSize&)>& each) {
  return database_.run_while("SELECT number, uid, size, ended FROM ended_jobs WHERE uid = ? ORDER BY ended, number",
                             {std::int64_t{user}}, [&](const sys::Row& row) { return each(kept_size_in(row)); });
}

}  // namespace berth::queue
