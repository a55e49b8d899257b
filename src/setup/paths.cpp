#include "setup/paths.h"

#include "sys/environment.h"
#include "sys/files.h"
#include "sys/spawn.h"

namespace berth::setup {
namespace {

// Each setting of a unit has its own rules for escaping, so the few characters that would need them are refused.
Result<> check_for_unit(const std::string& path) {
  if (printable(path) == path && path.find_first_of("\"'\\%$") == std::string::npos) return {};
  return fail("the path {} has a character that is special to systemd", quote(path))
      .help("use one without quotes, \\, % or $");
}

bool only_root_can_replace(std::string path) {
  for (; path != "/"; path = sys::parent_of(path)) {
    const auto status = sys::status_of(path);
    if (!status || status->st_uid != 0 || ((status->st_mode & S_IWOTH) != 0 && (status->st_mode & S_ISVTX) == 0))
      return false;
  }
  return true;
}

}  // namespace

Result<queue::Home> home_to_set_up() {
  queue::Home home = TRY(sys::variable("BERTH_HOME").empty() ? queue::Home::system() : queue::Home::locate());
  TRY(check_for_unit(sys::own_program_path()));
  TRY(check_for_unit(home.folder()));
  return home;
}

Result<std::string> named_home() {
  if (sys::variable("BERTH_HOME").empty()) return "";
  return TRY(queue::Home::locate()).folder();
}

std::string shell_word(std::string_view text) {
  if (lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789/._-+") == std::string::npos)
    return std::string(text);
  const std::vector<std::string_view> parts = split(text, '\'');
  return printable("'" + join({parts.begin(), parts.end()}, "'\\''") + "'");
}

void warn_if_replaceable(const std::string& path, Setup& setup) {
  if (only_root_can_replace(path)) return;
  setup.warnings.push_back(
      fmt::format("root would run {}, and a user can replace that file; install berth first (sudo cmake --install "
                  "build/release) and run this again as root",
                  path));
}

}  // namespace berth::setup
