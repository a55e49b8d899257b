// With cards_for_jobs_only, this keeps the cards from whatever users start at a login. systemd puts all of that under
// user.slice, so one device filter there covers it. The filter goes with the daemon, and so leaves nothing to undo.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "config/settings.h"
#include "isolate/confinement.h"
#include "model/gpu.h"
#include "sys/fd.h"
#include "sys/file_identity.h"

namespace berth::queue {

class LoginGuard {
 public:
  explicit LoginGuard(const config::Settings& settings) : settings_(settings) {}

  // Puts the filter in place, and replaces it if the cards or the slice have changed. It is called after each poll.
  void follow(const std::vector<Gpu>& cards, const isolate::Confinement& confinement);

  [[nodiscard]] bool is_in_force() const { return static_cast<bool>(link_) && trouble_.empty(); }
  // Why the setting is not in force, or an empty text.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  Result<> attach(const std::vector<Gpu>& cards, const isolate::Confinement& confinement);

  const config::Settings& settings_;
  sys::Fd link_;
  std::vector<dev_t> denied_;
  std::optional<sys::FileIdentity> slice_;
  std::string trouble_;
};

}  // namespace berth::queue
