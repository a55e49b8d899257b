#include "history/spool.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "formats/record_json.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::history {
namespace {

constexpr std::string_view kEnding = ".json";

std::string stem_for(std::string_view job, std::string_view host) {
  std::string stem = fmt::format("{}@{}@", job, host);
  std::ranges::replace(stem, '/', '_');
  return stem;
}

}  // namespace

Result<> Spool::put(const Record& record) const {
  const std::string folder = folder_ + (record.outcome.state == JobState::kRunning ? "/open" : "/done");
  TRY(sys::make_folders(folder, 0755));
  const std::string path = fmt::format("{}/{}{}.{}{}", folder, stem_for(record.own_number(), record.host),
                                       record.moment().time_since_epoch().count(), record.attempt, kEnding);
  return sys::replace_file(
      path, fmt::format("{} {}\n{}\n", sys::host_name(), sys::boot_id(), formats::record_to_json(record)), 0644);
}

std::vector<Spooled> Spool::open_records(std::string_view job, std::string_view host) const {
  std::vector<Spooled> found;
  for (const std::string& name : sys::list_folder(folder_ + "/open")) {
    if (!name.starts_with(stem_for(job, host)) || !name.ends_with(kEnding)) continue;
    if (Result<Spooled> spooled = read(fmt::format("{}/open/{}", folder_, name))) found.push_back(*std::move(spooled));
  }
  return found;
}

Strings Spool::paths() const {
  Strings all;
  // In this order, a job that ends meanwhile is seen twice, and never missed.
  for (const char* const part : {"/open", "/done"}) {
    for (const std::string& name : sys::list_folder(folder_ + part)) {
      if (name.ends_with(kEnding)) all.push_back(fmt::format("{}{}/{}", folder_, part, name));
    }
  }
  return all;
}

std::vector<Record> Spool::running_here() const {
  std::vector<Record> records;
  for (const std::string& name : sys::list_folder(folder_ + "/open")) {
    Result<Spooled> spooled = name.ends_with(kEnding) ? read(fmt::format("{}/open/{}", folder_, name)) : fail("");
    if (spooled && spooled->is_from_here && spooled->record.outcome.state == JobState::kRunning)
      records.push_back(std::move(spooled->record));
  }
  return records;
}

Result<> Spool::put(std::span<const Fault> faults) const {
  if (faults.empty()) return {};
  std::string lines;
  for (const Fault& fault : faults) lines += formats::fault_to_json(fault) + "\n";
  TRY(sys::make_folders(folder_ + "/faults", 0755));
  return sys::replace_file(fmt::format("{}/faults/{:016x}{}", folder_, stable_hash(lines), kEnding), lines, 0644);
}

bool Spool::has_faults() const { return !sys::list_folder(folder_ + "/faults").empty(); }

Result<std::uint64_t> Spool::forward_faults(Store& store, bool moving) const {
  std::vector<Fault> faults;
  Strings paths;
  for (const std::string& name : sys::list_folder(folder_ + "/faults")) {
    const std::string path = fmt::format("{}/faults/{}", folder_, name);
    const Result<std::string> text = name.ends_with(kEnding) ? sys::read_file(path) : fail("");
    if (!text) continue;
    bool is_whole = true;
    for (const std::string_view line : split(trim(*text), '\n')) {
      Result<std::variant<Record, Fault>> entry = formats::entry_from_json(line);
      Fault* const fault = entry ? std::get_if<Fault>(&*entry) : nullptr;
      if (fault != nullptr) faults.push_back(std::move(*fault));
      is_whole = is_whole && fault != nullptr;
    }
    if (is_whole) paths.push_back(path);
  }
  const std::uint64_t added = TRY(store.add_faults(faults));
  for (const std::string& path : moving ? paths : Strings()) TRY(remove(path));
  return added;
}

Result<Spooled> Spool::read(const std::string& path) {
  const std::string text = TRY(sys::read_file(path, kMiB));
  const auto [origin, line] = cut(text, '\n');
  const auto [machine, boot] = cut(origin, ' ');
  Record record = TRY(in_context(path, formats::record_from_json(line)));
  if (record.outcome.state == JobState::kRunning && machine == sys::host_name() && boot != sys::boot_id())
    record.outcome = {.state = JobState::kLost, .reason = "its node went down while it ran"};
  return Spooled{.path = path, .record = std::move(record), .is_from_here = machine == sys::host_name()};
}

Result<> Spool::remove(const std::string& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) return os_error(errno, "delete", path);
  return {};
}

void Spool::set_aside(const std::string& path) {
  static_cast<void>(std::rename(path.c_str(), (path + ".unreadable").c_str()));
}

}  // namespace berth::history
