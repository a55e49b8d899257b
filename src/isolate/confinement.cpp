#include "isolate/confinement.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "sys/files.h"
#include "sys/users.h"

namespace berth::isolate {
namespace {

Result<> try_out(const Cell& top, const Limits& limits) {
  const Cell trial = top.child("trial");
  Result<> made = trial.create(limits);
  trial.remove();
  top.remove_if_unused();
  return made;
}

Result<Confinement> try_mechanism(Mechanism mechanism, const Mounts& mounts, std::string_view relative_path) {
  const bool unified = mechanism == Mechanism::kCgroup2;
  const Cell mount{.mechanism = mechanism,
                   .path = unified ? mounts.unified : mounts.devices,
                   .freezer = unified ? "" : mounts.freezer};
  if (mount.path.empty()) return fail("it is not mounted");
  Confinement found{.top = mount.child(relative_path)};
  TRY(try_out(found.top, {.denied = {makedev(0, 0)}}));
  if (unified) {
    // Usually systemd has done this already. It cannot be done in a cgroup that has processes, as in some containers.
    static_cast<void>(sys::write_value(sys::parent_of(found.top.path) + "/cgroup.subtree_control", "+memory"));
    found.limits_memory = try_out(found.top, {.memory = kGiB}).has_value();
  }
  return found;
}

}  // namespace

Mounts find_cgroup_mounts(std::string_view mountinfo) {
  Mounts mounts;
  for (const std::string_view line : split(mountinfo, '\n')) {
    // The fifth field is the mount point; after a lone "-" come the type, the source and the options.
    const std::vector<std::string_view> fields = words(line);
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 4) continue;
    const auto offer = [point = fields[4]](std::string& slot) {
      if (slot.empty() || (point.starts_with("/sys/fs/cgroup") && !slot.starts_with("/sys/fs/cgroup"))) slot = point;
    };
    if (dash[1] == "cgroup2") offer(mounts.unified);
    if (dash[1] != "cgroup") continue;
    const std::vector<std::string_view> options = split(dash[3], ',');
    if (std::ranges::count(options, "devices") > 0) {
      offer(mounts.devices);
    } else if (std::ranges::count(options, "freezer") > 0) {
      offer(mounts.freezer);
    }
  }
  return mounts;
}

Result<Confinement> find_confinement(std::string_view wanted, std::string_view relative_path) {
  if (wanted == "none") return Confinement{.why_none = "berth.toml turns isolation off"};
  while (relative_path.starts_with('/')) relative_path.remove_prefix(1);
  Strings reasons;
  if (sys::is_root()) {
    const Mounts mounts = find_cgroup_mounts(sys::read_value("/proc/self/mountinfo"));
    for (const Mechanism mechanism : {Mechanism::kCgroup2, Mechanism::kCgroup1}) {
      if (wanted != "auto" && wanted != to_string(mechanism)) continue;
      Result<Confinement> found = try_mechanism(mechanism, mounts, relative_path);
      if (found) return found;
      reasons.push_back(fmt::format("{}: {}", to_string(mechanism), found.error().message));
    }
  } else {
    reasons.emplace_back("the queue does not run as root");
  }
  if (wanted != "auto") return fail("berth.toml demands {} isolation, but {}", wanted, join(reasons, "; "));
  return Confinement{.why_none = join(reasons, "; ")};
}

Result<> leave_cells(const Cell& top) {
  if (std::ranges::count(top.members(), ::getpid()) == 0) return {};
  const Cell own = top.child("queue");
  if (!sys::exists(own.path)) TRY(own.create({}));
  return own.enter();
}

}  // namespace berth::isolate
