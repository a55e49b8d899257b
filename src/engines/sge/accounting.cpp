#include "engines/sge/accounting.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "engines/sge/cell_place.h"
#include "engines/sge/claims.h"
#include "formats/sge/accounting.h"
#include "sys/files.h"

namespace berth::engines::sge {
namespace {

// Rows are in the order in which qmaster heard of them, by the clocks of many hosts.
constexpr Seconds kDisorder{3600};

std::string accounting_file() { return common_folder() + "/accounting"; }

// Until `each` returns false.
void read_backwards(const std::function<bool(Record)>& each) {
  const Result<sys::Fd> file = sys::open_file(accounting_file(), O_RDONLY);
  std::string carried;
  for (off_t end = file ? ::lseek(file->get(), 0, SEEK_END) : 0; end > 0;) {
    std::string block(static_cast<std::size_t>(std::min<off_t>(end, 256 * kKiB)), '\0');
    end -= std::ssize(block);
    if (::pread(file->get(), block.data(), block.size(), end) != std::ssize(block)) return;
    block += carried;
    const std::vector<std::string_view> lines = split(block, '\n');
    carried = end > 0 ? lines.front().substr(0, kMiB) : "";
    for (const std::string_view line : std::views::reverse(std::span(lines).subspan(end > 0 ? 1 : 0))) {
      std::optional<Record> row = formats::sge::read_accounting_line(line);
      if (row && !each(*std::move(row))) return;
    }
  }
}

bool is_before(const Record& row, std::optional<Time> since) {
  return since && row.ended && *row.ended < *since - kDisorder;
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

bool has_accounting() { return sys::exists(accounting_file()); }

std::vector<Record> accounted_attempts(JobNumber job, std::optional<Time> since) {
  const std::string number = std::to_string(job);
  std::vector<Record> rows;
  read_backwards([&](Record row) {
    if (is_before(row, since)) return false;
    if (cut(row.job, '_').first != number) return true;
    // Numbers wrap, so it must be of this submission. A requeue resets that time to the end of the earlier attempt.
    constexpr Seconds kRequeueLag{60};
    if (since && row.submitted && row.ended.value_or(*row.submitted) + kRequeueLag < *since) return true;
    if (row.submitted) since = std::min(since.value_or(*row.submitted), *row.submitted);
    rows.push_back(std::move(row));
    return true;
  });
  std::ranges::reverse(rows);
  return rows;
}

std::vector<Record> complete(const std::vector<Record>& records) {
  std::map<std::string, std::vector<Record>> rows;
  std::vector<Record> open;
  std::optional<Time> since;
  // A job that has run for days would have the file read back to its start, every minute.
  const std::vector<Claim> claims = records.empty() ? std::vector<Claim>() : Claims::peek();
  for (const Record& record : records) {
    if (std::ranges::any_of(claims, [&](const Claim& claim) { return claim.record.key() == record.key(); })) continue;
    const bool lacks_end = is_among(to_string(record.outcome.state), "RUNNING UNKNOWN");
    if (record.engine != "sge" || !record.started || (!lacks_end && !record.name.empty())) continue;
    open.push_back(record);
    rows[record.job];
    since = std::min(since.value_or(record.moment()), record.ended.value_or(record.moment()));
  }
  if (open.empty()) return {};
  read_backwards([&](Record row) {
    if (is_before(row, since)) return false;
    if (const auto wanted = rows.find(row.job); wanted != rows.end()) wanted->second.push_back(std::move(row));
    return true;
  });
  const std::string cluster = cluster_name();
  std::vector<Record> completed;
  for (Record& record : open) {
    const Record* const row = record.cluster == cluster ? attempt_of(record, rows[record.job]) : nullptr;
    if (row == nullptr) continue;
    std::tie(record.name, record.outcome, record.submitted) = std::tie(row->name, row->outcome, row->submitted);
    if (!record.ended) record.ended = row->ended;
    completed.push_back(std::move(record));
  }
  return completed;
}

}  // namespace berth::engines::sge
