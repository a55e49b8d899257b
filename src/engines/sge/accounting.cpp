#include "engines/sge/accounting.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "check/engine_releases.h"
#include "engines/sge/cell_place.h"
#include "engines/sge/claims.h"
#include "formats/sge/accounting.h"
#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::engines::sge {
namespace {

// Rows are in the order in which qmaster heard of them, by the clocks of many hosts.
constexpr Seconds kDisorder{3600};

// Those that exist, with the one that is being written first.
Strings accounting_files() {
  Strings files = {common_folder() + "/accounting.jsonl", common_folder() + "/accounting"};
  std::erase_if(files, [](const std::string& path) { return !sys::exists(path); });
  std::ranges::stable_sort(files, std::greater(), [](const std::string& path) {
    const auto status = sys::status_of(path);
    return status ? status->st_mtime : 0;
  });
  return files;
}

// See kDoubtfulSuccess. A release that cannot be asked is not trusted.
bool keeps_exit_codes() {
  static const std::optional<check::GridEngineRelease> release = check::installed_grid_engine();
  return release && std::pair(release->number, release->patch) > std::pair(std::pair(9U, 1U), 4U);
}

struct RowSearch {
  std::function<bool(JobNumber)> is_wanted;
  std::function<void(Record)> take;
  std::optional<Time> since;  // The search ends at rows from before this. `take` may move it back.
  std::vector<Error> troubles;

  // False once the search has ended. A row that is not wanted is read only if it `tells_the_time`.
  bool consider(std::string_view line, bool tells_the_time) {
    const std::optional<JobNumber> job = formats::sge::job_of_accounting_line(line);
    const bool wanted = job && is_wanted(*job);
    if (!wanted && !tells_the_time) return true;
    Result<std::optional<Record>> read = formats::sge::read_accounting_line(line);
    if (!read && wanted) troubles.push_back(read.error());
    std::optional<Record> row = std::move(read).value_or(std::nullopt);
    if (!row) return true;
    if (since && row->ended && *row->ended < *since - kDisorder) return false;
    if (!wanted) return true;
    if (row->note == formats::sge::kDoubtfulSuccess && keeps_exit_codes()) row->note.clear();
    take(*std::move(row));
    return true;
  }
};

// False once the search has ended.
bool search_backwards(const std::string& path, RowSearch& search) {
  const Result<sys::Fd> file = sys::open_file(path, O_RDONLY);
  std::string carried;
  std::size_t count = 0;
  for (off_t end = file ? ::lseek(file->get(), 0, SEEK_END) : 0; end > 0;) {
    std::string block(static_cast<std::size_t>(std::min<off_t>(end, 256 * kKiB)), '\0');
    end -= std::ssize(block);
    if (::pread(file->get(), block.data(), block.size(), end) != std::ssize(block)) break;
    block += carried;
    const std::vector<std::string_view> lines = split(block, '\n');
    carried = end > 0 ? lines.front().substr(0, kMiB) : "";
    for (const std::string_view line : std::views::reverse(std::span(lines).subspan(end > 0 ? 1 : 0))) {
      if (!search.consider(line, ++count % 100 == 0)) return false;
    }
  }
  return true;
}

void search_accounting(RowSearch& search) {
  for (const std::string& path : accounting_files()) {
    if (!search_backwards(path, search)) return;
  }
}

// The attempt during which the record's wrapper began. That is a moment before the job's own start.
const Record* attempt_of(const Record& record, const std::vector<Record>& rows) {
  Seconds least{120};
  const Record* nearest = nullptr;
  for (const Record& row : rows) {
    if (!row.started || !row.ended || (!record.name.empty() && row.host != record.host)) continue;
    const Seconds apart = std::max({Seconds(0), *row.started - record.moment(), 100 * (record.moment() - *row.ended)});
    if (apart < least) std::tie(least, nearest) = std::pair(apart, &row);
  }
  return nearest;
}

}  // namespace

bool has_accounting() { return !accounting_files().empty(); }

Result<std::vector<Record>> accounted_attempts(JobNumber job, std::optional<Time> since) {
  std::vector<Record> rows;
  RowSearch search{.is_wanted = [job](JobNumber each) { return each == job; }, .since = since};
  search.take = [&](Record row) {
    // Numbers wrap, so it must be of this submission. A requeue resets that time to the end of the earlier attempt.
    constexpr Seconds kRequeueLag{60};
    if (search.since && row.submitted && row.ended.value_or(*row.submitted) + kRequeueLag < *search.since) return;
    if (row.submitted) search.since = std::min(search.since.value_or(*row.submitted), *row.submitted);
    rows.push_back(std::move(row));
  };
  search_accounting(search);
  if (!search.troubles.empty()) return Failure(search.troubles.front());
  std::ranges::reverse(rows);
  return rows;
}

bool tell_of_doubtful_success(const std::vector<Record>& tasks) {
  const auto doubtful = std::ranges::find(tasks, formats::sge::kDoubtfulSuccess, &Record::note);
  if (doubtful == tasks.end()) return false;
  sys::tell({.message = fmt::format("job {} may have failed: {}", doubtful->job, doubtful->note),
             .help = "berth's own record has the true code, so give the cell one database for history"});
  return true;
}

Completion complete(const std::vector<Record>& records) {
  std::set<JobNumber> numbers;
  std::map<std::string, std::vector<Record>> rows;
  std::vector<Record> open;
  std::optional<Time> since;
  // A job that has run for days would have the file read back to its start, every minute.
  const std::vector<Claim> claims = records.empty() ? std::vector<Claim>() : Claims::peek();
  for (const Record& record : records) {
    if (std::ranges::any_of(claims, [&](const Claim& claim) { return claim.record.key() == record.key(); })) continue;
    const bool lacks_end = record.outcome.state == JobState::kRunning || record.outcome.state == JobState::kUnknown;
    if (record.engine != "sge" || !record.started || (!lacks_end && !record.name.empty())) continue;
    open.push_back(record);
    numbers.insert(parse_job_id(record.job).value_or(JobId()).number);
    since = std::min(since.value_or(record.moment()), record.ended.value_or(record.moment()));
  }
  if (open.empty()) return {};
  RowSearch search{.is_wanted = [&](JobNumber job) { return numbers.contains(job); },
                   .take = [&](const Record& row) { rows[row.job].push_back(row); },
                   .since = since};
  search_accounting(search);
  const std::string cluster = cluster_name();
  std::vector<Record> completed;
  for (Record& record : open) {
    const Record* const row = record.cluster == cluster ? attempt_of(record, rows[record.job]) : nullptr;
    if (row == nullptr) continue;
    std::tie(record.name, record.outcome, record.submitted) = std::tie(row->name, row->outcome, row->submitted);
    record.add_note(row->note);
    if (!record.ended) record.ended = row->ended;
    completed.push_back(std::move(record));
  }
  return {.records = std::move(completed), .troubles = std::move(search.troubles)};
}

}  // namespace berth::engines::sge
