#include "engines/sge/setup/plan.h"

#include <unistd.h>

#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::engines::sge {

void Plan::add(std::string description, std::function<Result<>()> action) {
  steps_.emplace_back(std::move(description), std::move(action));
}

bool Plan::set(const std::string& host, Listing& listing, std::string_view key, const std::string& value) {
  if (listing.get(key) == value || (value == "none" && listing.has(key) && listing.get(key).empty())) return false;
  add(fmt::format("{}: {}: {} -> {}", host, key, listing.get(key).empty() ? "none" : listing.get(key),
                  value.empty() ? "none" : value));
  listing.set(key, value);
  return true;
}

void Plan::set_capacity(const std::string& host, const std::string& resource, const std::string& now,
                        const std::string& value) {
  if (now == value) return;
  add(fmt::format("{}: {}: {} -> {}", host, resource, now.empty() ? "none" : now, value.empty() ? "none" : value),
      [=] { return store_capacity(host, resource, value); });
}

Result<> Plan::carry_out(bool dry_run) const {
  for (const auto& [description, action] : steps_) {
    if (!description.empty()) TRY(sys::write_all(STDOUT_FILENO, printable(description) + "\n", "standard output"));
    if (action && !dry_run) TRY(action());
  }
  if (steps_.empty()) TRY(sys::write_all(STDOUT_FILENO, "nothing to change\n", "standard output"));
  if (dry_run && !steps_.empty()) sys::tell("that was a dry run, and nothing was changed");
  return {};
}

}  // namespace berth::engines::sge
