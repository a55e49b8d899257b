#pragma once

#include <string>

#include "base/text.h"
#include "config/settings.h"
#include "queue/home.h"

namespace berth::queue {

// What `berth status` says of berth.toml, which the daemon reads only as it starts.
class SettingsReview {
 public:
  SettingsReview(const Home& home, const config::Settings& settings);

  [[nodiscard]] bool is_stale() const;
  [[nodiscard]] Strings remarks() const;

 private:
  const Home& home_;
  std::string text_;
  Strings unknown_users_;
};

}  // namespace berth::queue
