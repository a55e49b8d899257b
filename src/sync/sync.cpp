#include "sync/sync.h"

#include <cerrno>
#include <set>

#include "check/this_host.h"
#include "engines/sge/accounting.h"
#include "engines/slurm/accounting.h"
#include "engines/slurm/late_evidence.h"
#include "node/watch.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::sync {
namespace {

using history::Spool;
using history::Spooled;

// No hook has recorded its end, though the engine said long ago that it ended.
Result<bool> is_abandoned(const Record& open, history::Store& store) {
  constexpr Seconds kGrace{3600};
  if (sys::now() - open.moment() < kGrace) return false;
  const std::vector<Record> stored = TRY(history::find_all(store, {.job = open.job}));
  return std::ranges::any_of(stored, [&](const Record& each) {
    return each.key() == open.key() && each.ended && sys::now() - *each.ended > kGrace;
  });
}

Result<> forward(std::span<const std::string> paths, history::Store& store, std::set<std::string>& hosts,
                 SyncReport& report) {
  std::vector<Record> records;
  Strings finished;
  for (const std::string& path : paths) {
    Result<Spooled> spooled = Spool::read(path);
    if (!spooled && spooled.error().code != ENOENT) report.troubles.push_back(spooled.error());
    if (!spooled && spooled.error().code == 0) Spool::set_aside(path);
    if (!spooled) continue;
    const Record& record = records.emplace_back(std::move(spooled->record));
    hosts.insert(record.host);
    if (record.outcome.state != JobState::kRunning || TRY(is_abandoned(record, store))) finished.push_back(path);
  }
  const history::Changes changes = TRY(engines::slurm::add_keeping_evidence(store, std::move(records)));
  report.forwarded += changes.added + changes.updated;
  for (const std::string& path : finished) TRY(Spool::remove(path));
  return {};
}

// The local queue writes its own file, so that no job waits for a server. That file keeps a day's records.
Result<> forward_local_queue(const queue::Home& home, history::Store& store, SyncReport& report) {
  if (!sys::exists(home.history_file())) return {};
  const Time before = sys::now() - std::chrono::days(1);
  const std::unique_ptr<history::Store> own = TRY(home.write_history(Seconds(30)));
  std::vector<Record> records = TRY(history::find_all(*own, {}));
  std::erase_if(records, [](const Record& record) { return record.outcome.state == JobState::kRunning; });
  const history::Changes changes = TRY(store.add(records));
  report.forwarded += changes.added + changes.updated;
  // It has the faults from before there was a server, and pruning takes those too.
  const std::vector<Fault> faults = TRY(own->faults(Time(), Time::max()));
  report.forwarded += TRY(store.add_faults(faults));
  TRY(own->prune(before, false));
  return {};
}

Result<> complete_from_slurm(history::Store& store, const history::Query& query, bool comments, SyncReport& report) {
  std::vector<Record> records = TRY(history::find_all(store, query));
  std::erase_if(records, [](const Record& record) { return record.engine != "slurm"; });
  const std::vector<Record> completed = engines::slurm::complete(records, comments);
  report.completed += TRY(store.add(completed)).updated;
  std::set<std::string> jobs;
  for (const Record& record : completed) {
    if (!comments || record.gpus.empty() || !has_ended(record.outcome.state) ||
        !jobs.insert(record.own_number()).second)
      continue;
    std::vector<Record> attempts = join_nodes(TRY(history::find_all(store, {.job = record.own_number()})));
    std::erase_if(attempts, [&](const Record& each) {
      return each.own_number() != record.own_number() || each.cluster != record.cluster;
    });
    if (attempts.empty()) continue;  // It has been pruned meanwhile.
    if (const Result<> written = engines::slurm::write_admin_comment(attempts.back()); !written)
      report.troubles.push_back(written.error());
  }
  return {};
}

Result<> complete_from_grid_engine(history::Store& store, const history::Query& query, SyncReport& report) {
  engines::sge::Completion completion = engines::sge::complete(TRY(history::find_all(store, query)));
  append(report.troubles, std::move(completion.troubles));
  report.completed += TRY(store.add(completion.records)).updated;
  return {};
}

}  // namespace

Result<SyncReport> sync_history(const queue::Home& home, const SyncOptions& options) {
  constexpr std::size_t kBatch = 5000;
  const config::Settings settings = TRY(home.settings());
  SyncReport report;
  // First, since it needs no server.
  if (const Result<std::vector<Gpu>> looked = options.looks_at_cards ? node::look_at_node(home) : std::vector<Gpu>();
      !looked)
    report.troubles.push_back(looked.error());
  const std::unique_ptr<history::Store> store = TRY(engines::history_to_change(home));
  Spool(home.spool_folder()).take_back_readable();
  const Strings paths = Spool(home.spool_folder()).paths();
  std::set<std::string> hosts = {sys::host_name()};
  for (std::size_t at = 0; at < paths.size(); at += kBatch)
    TRY(forward(std::span(paths).subspan(at, std::min(kBatch, paths.size() - at)), *store, hosts, report));
  report.forwarded += TRY(Spool(home.spool_folder()).forward_faults(*store, true));
  if (!settings.database.empty()) TRY(forward_local_queue(home, *store, report));
  if (options.whole_cluster || settings.database.empty()) hosts = {""};
  const bool has_slurm = check::has_slurm().value_or(false);
  for (const std::string& host : hosts) {
    const history::Query incomplete{.host = host, .since = options.since, .only_incomplete = true};
    if (has_slurm) TRY(complete_from_slurm(*store, incomplete, settings.admin_comment, report));
    if (engines::sge::has_accounting()) TRY(complete_from_grid_engine(*store, incomplete, report));
  }
  const Result<std::uint64_t> settled =
      engines::slurm::complete_cards_from_controller(*store, Spool(home.spool_folder()));
  if (!settled) report.troubles.push_back(settled.error());
  report.completed += settled.value_or(0);
  return report;
}

}  // namespace berth::sync
