#include "queue/daemon/home_guard.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "queue/daemon/store_rebuilding.h"
#include "sys/files.h"
#include "sys/locks.h"
#include "sys/sockets.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr Millis kStillFor{300};
constexpr Millis kLongestWaitForStillness{10'000};
// The files of running tasks are polled, since a watch on their folders would wake the daemon for each task. This is
// also how often a repair that failed is tried again.
constexpr Millis kPollFilesEvery{2000};

constexpr const char* kMadeAgain = "the daemon has made it again";

}  // namespace

// It is a POSIX lock, because no child inherits one and the kernel says who holds it.
Result<sys::Fd> take_daemon_lock(const Home& home) {
  sys::Fd file = TRY(sys::open_file(home.daemon_lock(), O_RDWR | O_CREAT));
  if (sys::try_lock_byte(file, 0)) return file;
  return Failure({.message = fmt::format("the queue in {} is already running (pid {})", home.folder(),
                                         sys::holder_of_byte(file, 0).value_or(0)),
                  .code = EALREADY});
}

Result<sys::Fd> listen_in(const Home& home) {
  TRY(sys::set_aside(home.socket()));
  // Root's socket is open to everyone from its first moment. A user who found it closed would be told that the queue is
  // not shared.
  const mode_t usual_mask = ::umask(sys::is_root() ? 0111 : 0077);
  Result<sys::Fd> listener = sys::listen_at(home.socket());
  ::umask(usual_mask);
  return listener;
}

Result<> open_daemon_log(const Home& home) {
  const sys::Fd log = TRY(sys::open_file(home.daemon_log(), O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK));
  ::dup2(log.get(), STDERR_FILENO);
  return {};
}

HomeGuard::HomeGuard(State& state, Server& server, sys::Fd lock)
    : state_(state), server_(server), lock_(std::move(lock)), home_identity_(sys::identity_of(state.home.folder())) {
  const Home& home = state_.home;
  // The lock comes first, since nothing may be touched if another daemon has taken it meanwhile.
  keep_same_file(home.daemon_lock(), [this]() -> Result<> {
    if (sys::is_folder(state_.home.daemon_lock())) TRY(sys::set_aside(state_.home.daemon_lock()));
    lock_ = TRY(take_daemon_lock(state_.home));
    return {};
  });
  keep_store();
  keep_folder(home.run_folder(), Home::kRunFolderMode);
  keep_folder(home.logs_folder(), Home::kLogsFolderMode);
  keep_same_file(home.socket(), [this]() -> Result<> {
    server_.listen_on(TRY(listen_in(state_.home)));
    watch_socket();
    return {};
  });
  if (sys::exists(home.daemon_log()) && sys::identity_of(STDERR_FILENO) == sys::identity_of(home.daemon_log()))
    keep_same_file(home.daemon_log(), [this] { return open_daemon_log(state_.home); });
  keep_history();
  keep_drains();

  constexpr std::uint32_t kEvents = IN_DELETE | IN_MOVE | IN_CLOSE_WRITE | IN_MOVE_SELF | IN_DELETE_SELF;
  watch_for_changes(home_watch_, home.folder(), kEvents);
  watch_socket();
}

void HomeGuard::watch_socket() {
  if (!state_.home.is_system()) return;  // Any other socket is in the home.
  watch_for_changes(socket_watch_, state_.home.socket(), IN_ATTRIB | IN_MOVE_SELF);
}

void HomeGuard::watch_for_changes(PathWatch& watch, const std::string& path, std::uint32_t events) {
  watch.reader.cancel();
  watch.changes = sys::watch_path(path, events).value_or(sys::Fd());
  watch.reader = state_.loop.when_readable(watch.changes.get(), [this, &watch] {
    sys::drain(watch.changes);
    may_have_changed_ = true;
  });
}

void HomeGuard::keep_same_file(const std::string& path, const std::function<Result<>()>& remake) {
  const auto identity = std::make_shared<std::optional<sys::FileIdentity>>(sys::identity_of(path));
  kept_.push_back({.path = path,
                   .is_sound = [=] { return *identity && sys::identity_of(path) == *identity; },
                   .restore = [=]() -> Result<std::string> {
                     TRY(remake());
                     *identity = sys::identity_of(path);
                     return kMadeAgain;
                   }});
}

void HomeGuard::keep_folder(const std::string& path, mode_t mode) {
  const auto identity = std::make_shared<std::optional<sys::FileIdentity>>(sys::identity_of(path));
  kept_.push_back({.path = path,
                   .is_sound = [=] { return sys::is_folder(path) && sys::identity_of(path) == *identity; },
                   .restore = [=]() -> Result<std::string> {
                     const bool has_been_replaced = sys::is_folder(path);
                     if (!has_been_replaced) TRY(sys::set_aside(path));
                     TRY(sys::make_folders(path, mode));
                     *identity = sys::identity_of(path);
                     return has_been_replaced ? "the daemon uses the new directory" : kMadeAgain;
                   }});
}

void HomeGuard::keep_store() {
  kept_.push_back({.path = state_.home.queue_file(),
                   .is_sound = [this] { return state_.store.check_files(); },
                   .restore = [this] { return rebuild_store(state_.home, state_.store, state_.ledger); }});
}

// The publisher opens history afresh each time, so there is nothing to put right, but the loss should be known.
void HomeGuard::keep_history() {
  kept_.push_back(
      {.path = state_.home.history_file(),
       .is_sound = [this] { return !state_.publisher.history_has_been_swapped(); },
       .restore = [this]() -> Result<std::string> {
         state_.publisher.accept_swapped_history();
         return "records from before then may be missing, and new ones go to the file that has that name now";
       }});
}

void HomeGuard::keep_drains() {
  const std::string folder = state_.home.health_folder();
  kept_.push_back({.path = folder,
                   .is_sound = [this] { return state_.health.drains_are_stored(); },
                   .restore = [this, folder]() -> Result<std::string> {
                     for (const std::string& path : {folder, health::drains_folder(folder)}) {
                       if (!sys::is_folder(path)) TRY(sys::set_aside(path));
                     }
                     TRY(state_.health.store_drains());
                     return "its drains have been stored again";
                   }});
}

bool HomeGuard::home_is_still() {
  const sys::Instant now = sys::steady_now();
  if (!unsound_since_) {
    unsound_since_ = now;
    last_stamps_.clear();
  } else if (now < check_again_at_) {
    return false;
  }
  const Home& home = state_.home;
  const std::vector stamps = {sys::stamp_of(home.folder()), sys::stamp_of(home.run_folder()),
                              sys::stamp_of(home.logs_folder())};
  if (std::exchange(last_stamps_, stamps) == stamps || now > *unsound_since_ + kLongestWaitForStillness) return true;
  check_again_at_ = now + kStillFor;
  return false;
}

void HomeGuard::check(Urgency urgency) {
  const bool is_due = is_polling() && sys::steady_now() >= check_again_at_;
  const bool looks_at_tasks = is_due || urgency == Urgency::kEverything;
  const bool has_news = may_have_changed_ || !home_watch_.changes || looks_at_tasks;
  if (has_lost_home_ || (!has_news && state_.store.check_files())) return;
  has_lost_home_ = sys::identity_of(state_.home.folder()) != home_identity_;
  if (has_lost_home_) return;

  const bool is_sound = std::ranges::all_of(kept_, [](const Kept& kept) { return kept.is_sound(); });
  if (is_sound) {
    has_failed_ = false;
  } else {
    // A repair that fails can be costly, and so is not tried again for every call.
    const bool has_tried = has_failed_ && store_is_safe() == state_.store_trouble.empty();
    if (has_tried ? !is_due : (urgency == Urgency::kCanWait && !home_is_still())) return;
    restore_all();
  }
  if (has_lost_home_) return;
  may_have_changed_ = false;
  unsound_since_.reset();
  if (looks_at_tasks || !is_sound) {
    check_running_tasks();
    check_again_at_ = sys::deadline_in(kPollFilesEvery);
  }
}

Deadlines HomeGuard::deadlines() const {
  if (!is_polling()) return {};
  return {std::max(check_again_at_, sys::steady_now())};
}

void HomeGuard::restore_all() {
  has_failed_ = false;
  state_.store_trouble.clear();
  for (const Kept& kept : kept_) {
    if (!has_lost_home_ && !kept.is_sound()) restore(kept);
  }
}

void HomeGuard::restore(const Kept& kept) {
  const Result<std::string> done = kept.restore();
  std::string remark = fmt::format("{} was deleted, emptied or replaced", kept.path);
  if (done) {
    remark += fmt::format(" at {}; {}", format_local(sys::now()), *done);
  } else {
    remark += ", and cannot be made again: " + done.error().message;
    has_lost_home_ = done.error().code == EALREADY;
    has_failed_ = true;
    if (kept.path == state_.home.queue_file()) state_.store_trouble = "the queue takes no changes for now: " + remark;
  }
  state_.note_accident(kept.path, remark);
}

void HomeGuard::check_running_tasks() {
  const Home& home = state_.home;
  if (const std::size_t restored = state_.supervisors.restore_attempt_files(); restored > 0) {
    state_.note_accident(
        home.run_folder() + "/",
        fmt::format("the files of {} in {} were deleted, emptied or replaced; their outcomes are still "
                    "recorded, but they may be unable to start steps",
                    count_of(restored, "running task"), home.run_folder()));
  }
  for (const auto& [id, task] : state_.ledger.running()) {
    const std::string log = home.log_file(id);
    if (!store_is_safe() || task.placement.output != log || sys::exists(log)) continue;
    // A supervisor makes the file before it marks the start.
    if (state_.supervisors.attempt_of(id).started && !sys::exists(log))
      state_.ledger.add_note(id, "its output file was deleted while it ran, so its output is lost");
  }
}

}  // namespace berth::queue
