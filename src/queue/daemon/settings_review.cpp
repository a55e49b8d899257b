#include "queue/daemon/settings_review.h"

#include "sys/files.h"
#include "sys/users.h"

namespace berth::queue {

SettingsReview::SettingsReview(const Home& home, const config::Settings& settings)
    : home_(home), text_(sys::read_value(home.settings_file())) {
  for (const auto& [name, policy] : settings.policy.users) {
    if (!is_digits(name) && !sys::has_account(name)) unknown_users_.push_back(quote(name));
  }
}

bool SettingsReview::is_stale() const { return sys::read_value(home_.settings_file()) != text_; }

Strings SettingsReview::remarks() const {
  const std::string file = home_.settings_file();
  if (!is_stale()) {
    if (unknown_users_.empty()) return {};
    return {fmt::format("{} names users that this host does not know: {}", file, join(unknown_users_, ", "))};
  }
  if (const Result<config::Settings> now = home_.settings(); !now)
    return {"the daemon keeps its earlier settings, and could not start again: " + now.error().message};
  return {file + " has changed, which takes effect when the daemon is restarted"};
}

}  // namespace berth::queue
