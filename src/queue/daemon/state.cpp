#include "queue/daemon/state.h"

#include <algorithm>
#include <ranges>

#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

// Jobs that are still in the queue were accepted for one kind of card, and must not run on the other.
Result<std::string> choose_simulation(Store& store, bool has_jobs) {
  std::string stored = store.simulation();
  std::string wanted = simulation_setting();
  if (has_jobs && wanted.empty()) return stored;
  if (has_jobs && stored.empty()) {
    return fail("BERTH_SIMULATE is set, but this queue has jobs for the real cards")
        .help("unset it, or use another BERTH_HOME");
  }
  if (wanted != stored) store.set_simulation(wanted);
  return wanted;
}

// Removes the files of a daemon that died between making a file and committing, or between committing and removing one.
// Files that are locked belong to jobs of a queue.db that has since been replaced.
void remove_stale_attempts(const Home& home, const Ledger& ledger) {
  for (const std::string& name : sys::list_folder(home.run_folder())) {
    const std::optional<JobId> id = job_of_file(name);
    if (!id || ledger.running().contains(*id)) continue;
    const Result<AttemptFile> attempt = AttemptFile::open(home.attempt_file(*id));
    if (!attempt || attempt->try_lock()) ::unlink(sys::resolve_path(home.run_folder(), name).c_str());
  }
}

}  // namespace

Result<> State::recover() {
  TRY(ledger.load());
  TRY(sys::make_folders(home.run_folder(), Home::kRunFolderMode));
  TRY(sys::make_folders(home.logs_folder(), Home::kLogsFolderMode));
  simulate = TRY(choose_simulation(store, !ledger.jobs().empty()));
  // This comes first, because a daemon that a job started can open only that job's cards until it has left the job's
  // cgroup.
  TRY(confiner.choose(!simulate.empty()));
  TRY(cards.discover(simulate));
  TRY(confiner.check_deniable(cards.node().cards));
  login_guard.follow(cards.node().cards, confiner.confinement());
  TRY(store.commit());
  remove_stale_attempts(home, ledger);
  health.start(home.monitor(settings, !simulate.empty()), home.health_folder(),
               sys::exists(home.spool_folder() + "/open"));
  dispatcher.adopt_running_tasks();
  publisher.note_change();
  return {};
}

Strings State::warnings() const {
  Strings all;
  if (!dispatcher.obstacle().empty()) all.push_back("no job can start: " + dispatcher.obstacle());
  append(all, {store_trouble, publisher.warning(), health.warning(), loop.trouble()});
  constexpr std::size_t kMostNamed = 100;
  for (const JobNumber number : ledger.set_aside() | std::views::take(kMostNamed))
    all.push_back(fmt::format("job {} is damaged in {}, and was set aside", number, home.queue_file()));
  for (const auto& [id, task] : ledger.running()) {
    if (!task.observed.note.empty()) all.push_back(fmt::format("job {}: {}", to_string(id), task.observed.note));
    for (const Gpu& card : task.grant.gpus()) {
      if (const Seconds idle = task.observed.meter.idle_time(card.uuid); is_long_idle(idle, settings.idle_after))
        all.push_back(fmt::format("job {} of {} has left {} idle for {}", to_string(id), ledger.job_of(id).user,
                                  name_cards({card}), format_duration(idle)));
    }
  }
  std::erase(all, "");
  return all;
}

void State::note_accident(const std::string& path, const std::string& remark) {
  Accident& accident = accidents[path];
  if (accident.remark != remark) sys::tell(fmt::format("{} {}", format_utc(clock.now()), remark));
  accident = {.remark = remark, .noticed = clock.instant()};
}

Strings State::recent_accidents() const {
  Strings remarks;
  for (const auto& [path, accident] : accidents) {
    if (clock.instant() - accident.noticed < std::chrono::days(1)) remarks.push_back(accident.remark);
  }
  return remarks;
}

const std::string& State::name_of(uid_t uid) {
  std::string& name = user_names[uid];
  if (name.empty()) name = sys::user_name(uid);
  return name;
}

}  // namespace berth::queue
