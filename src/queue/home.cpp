#include "queue/home.h"

#include <cerrno>

#include "engine_list/engine_list.h"
#include "gpu/simulated.h"
#include "history/sqlite_store.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/sockets.h"
#include "sys/users.h"

namespace berth::queue {
namespace {

constexpr const char* kSystemFolder = "/var/lib/berth";
constexpr const char* kSystemSocket = "/run/berth.sock";
constexpr const char* kSystemSettings = "/etc/berth/berth.toml";

// Under sudo or su, HOME can be somebody else's. A home folder can also be missing, or on NFS.
bool can_hold_state(const std::string& path) {
  if (!path.starts_with('/')) return false;
  std::string existing = path;
  while (!sys::exists(existing)) existing = sys::parent_of(existing);
  const auto status = sys::status_of(existing);
  return status && status->st_uid == ::geteuid() && !sys::on_network_filesystem(existing);
}

bool is_set_up_for_cluster() {
  const config::Settings settings = Home::system().settings().value_or(config::Settings());
  const bool names_cluster =
      !settings.engine.empty() && engine_list::scope_of(settings.engine) == engine_list::Scope::kCluster;
  return names_cluster || sys::exists(Home::system().spool_folder() + "/open");
}

std::string personal_folder(std::string_view name) {
  const auto under = [name](const std::string& base, std::string_view middle) {
    const std::string folder = fmt::format("{}{}/{}", base, middle, name);
    return !base.empty() && can_hold_state(folder) ? folder : "";
  };
  std::string folder = under(sys::variable("XDG_STATE_HOME"), "");
  if (folder.empty()) folder = under(sys::variable("HOME"), "/.local/state");
  if (folder.empty()) folder = under(sys::find_account(::geteuid()).value_or(sys::Account()).home, "/.local/state");
  return folder.empty() ? fmt::format("/var/tmp/{}-{}", name, ::geteuid()) : folder;
}

}  // namespace

Result<Home> Home::locate() {
  std::string folder = sys::variable("BERTH_HOME");
  if (folder.empty()) {
    const bool simulating = !sys::variable("BERTH_SIMULATE").empty();
    if (!simulating && (sys::exists(kSystemSocket) || is_set_up_for_cluster())) return system();
    folder = personal_folder(simulating ? "berth-simulated" : "berth");
  }
  if (folder == kSystemFolder) return system();  // Even if it is a link to a larger disk.
  return Home(TRY(in_context("BERTH_HOME", sys::canonical_path(folder))));
}

Home Home::system() { return Home(kSystemFolder); }

bool Home::is_system() const { return folder_ == kSystemFolder; }

bool Home::is_mine() const {
  const auto status = sys::status_of(folder_);
  return status ? status->st_uid == ::geteuid() : !is_system() || sys::is_root();
}

Result<> Home::prepare() const {
  const std::string other_folder = "set BERTH_HOME to a folder of your own on a local disk";
  if (sys::on_network_filesystem(folder_)) {
    return fail("{} is on a network file system, where a database cannot be kept safely", folder_).help(other_folder);
  }
  TRY(sys::make_folders(folder_, sys::is_root() ? 0755 : 0700));
  const auto status = sys::status_of(folder_);
  if (!status || !S_ISDIR(status->st_mode)) return fail("{} is not a folder", folder_).help(other_folder);
  if (status->st_uid != ::geteuid())
    return fail("{} belongs to {}", folder_, sys::user_name(status->st_uid)).help(other_folder);
  // Whoever can write here can put a job into the queue under any name.
  const bool foreign_group = (status->st_mode & S_IWGRP) != 0 && status->st_gid != ::getegid();
  if ((status->st_mode & S_IWOTH) != 0 || foreign_group) {
    return fail("other users can write to {}, so they could forge jobs", folder_)
        .help("run chmod go-w on it, or use a folder inside it");
  }
  return {};
}

std::string Home::socket() const { return is_system() ? kSystemSocket : folder_ + "/berth.sock"; }

Result<> Home::check_socket_length() const {
  if (socket().size() <= sys::kLongestSocketPath) return {};
  return fail("the socket path {} is too long: it has {} bytes, and Linux allows {}", socket(), socket().size(),
              sys::kLongestSocketPath)
      .help("set BERTH_HOME to a shorter path");
}

std::string Home::settings_file() const { return is_system() ? kSystemSettings : folder_ + "/berth.toml"; }

std::string Home::job_file(std::string_view subfolder, const JobId& id, std::string_view kind) const {
  return fmt::format("{}/{}/{}.{}", folder_, subfolder, to_string(id), kind);
}

Result<config::Settings> Home::settings() const {
  const std::string path = settings_file();
  if (!sys::exists(path)) return config::Settings();
  const std::string text = TRY(as_input(sys::read_file(path, kMiB)));
  return config::parse_settings(text, path);
}

health::Monitor Home::monitor(const config::Settings& settings, bool simulated) const {
  return {health_folder(), history::Spool(spool_folder()), settings.kernel_log.value_or(simulated ? "" : "/dev/kmsg")};
}

Result<std::unique_ptr<history::Store>> Home::read_history() const {
  if (::access(folder_.c_str(), X_OK) != 0 && errno != ENOENT) return os_error(errno, "enter", folder_);
  return history::open_sqlite_store(history_file(), sys::Database::Access::kRead, Seconds(10));
}

Result<std::unique_ptr<history::Store>> Home::write_history(Millis patience) const {
  if (!is_mine()) return fail("only the owner of {} may change its history", folder_);
  TRY(prepare());
  // History is for every user of the queue, whatever the umask. SQLite gives its other files the same mode.
  if (const Result<sys::Fd> made = sys::open_file(history_file(), O_WRONLY | O_CREAT | O_EXCL))
    ::fchmod(made->get(), 0644);
  return history::open_sqlite_store(history_file(), sys::Database::Access::kWrite, patience);
}

std::optional<JobId> job_of_file(std::string_view name) {
  const Result<JobId> id = parse_job_id(cut(name, '.').first);
  return id ? std::optional(*id) : std::nullopt;
}

std::string simulation_setting() {
  const std::string setting = sys::variable("BERTH_SIMULATE");
  return setting.empty() || gpu::is_card_list(setting) ? setting : sys::canonical_path(setting).value_or(setting);
}

}  // namespace berth::queue
