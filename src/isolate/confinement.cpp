#include "isolate/confinement.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "isolate/systemd_scope.h"
#include "sys/files.h"
#include "sys/users.h"
#include "sys/waiting.h"

namespace berth::isolate {
namespace {

Result<> try_out(const Cgroup& top, const Limits& limits) {
  const Cgroup trial = top.child("trial");
  Result<> made = trial.create(limits);
  trial.remove();
  top.remove_if_unused();
  return made;
}

// Where berth's top cgroup goes, from the top of a hierarchy.
struct Place {
  std::string path;
  std::string outside_scope;  // For the freezer, in which systemd neither makes scopes nor removes them.
  bool is_in_scope = false;
};

Cgroup top_cgroup(Mechanism mechanism, const Mounts& mounts, const Place& place) {
  if (mechanism == Mechanism::kCgroup2)
    return {.mechanism = mechanism, .path = sys::resolve_path(mounts.unified, place.path)};
  Cgroup top{.mechanism = mechanism, .path = sys::resolve_path(mounts.devices, place.path)};
  if (!mounts.freezer.empty()) top.freezer = sys::resolve_path(mounts.freezer, place.outside_scope);
  if (place.is_in_scope)
    top.tracking = sys::resolve_path(mounts.unified.empty() ? mounts.systemd : mounts.unified, place.path);
  return top;
}

// A v2 cgroup that has a process of its own cannot hand a controller to its children.
Result<> move_holder_aside(const Mounts& mounts, const SystemdScope& scope) {
  if (mounts.unified.empty()) return {};
  const std::string leaf = fmt::format("{}/{}/holder", mounts.unified, scope.cgroup);
  TRY(sys::make_folders(leaf, 0755));
  return sys::write_value(leaf + "/cgroup.procs", std::to_string(scope.holder));
}

Result<Confinement> try_mechanism(Mechanism mechanism, const Mounts& mounts, const Place& place) {
  const bool unified = mechanism == Mechanism::kCgroup2;
  if ((unified ? mounts.unified : mounts.devices).empty()) return fail("it is not mounted");
  Confinement found{.top = top_cgroup(mechanism, mounts, place)};
  TRY(try_out(found.top, {.denied = {makedev(0, 0)}}));
  if (unified) {
    // This cannot be done in a cgroup that has processes, as in some containers.
    static_cast<void>(sys::write_value(sys::parent_of(found.top.path) + "/cgroup.subtree_control", "+memory"));
    found.limits_memory = try_out(found.top, {.memory = kGiB}).has_value();
  }
  return found;
}

// If no mechanism works, why_none has each one's reason.
Result<Confinement> try_mechanisms(const ConfinementSettings& settings, std::string_view name) {
  if (!sys::is_root()) return Confinement{.why_none = "the queue does not run as root"};
  const Mounts mounts = find_cgroup_mounts(sys::read_value("/proc/self/mountinfo"));
  std::string path = fmt::format("{}/{}", settings.cgroup, name);
  path.erase(0, path.find_first_not_of('/'));
  Place place{.path = path, .outside_scope = path};
  SystemdScope scope;
  if (settings.cgroup.empty() && systemd_is_init()) {
    scope = TRY(start_delegated_scope(name));
    TRY(move_holder_aside(mounts, scope));
    place.path = sys::resolve_path(scope.cgroup, name);
    place.is_in_scope = true;
  }
  Strings reasons;
  for (const Mechanism mechanism : {Mechanism::kCgroup2, Mechanism::kCgroup1}) {
    if (settings.isolation != "auto" && settings.isolation != to_string(mechanism)) continue;
    Result<Confinement> found = try_mechanism(mechanism, mounts, place);
    if (found) {
      found->lease = std::move(scope.lease);
      return found;
    }
    reasons.push_back(fmt::format("{}: {}", to_string(mechanism), found.error().message));
  }
  return Confinement{.why_none = join(reasons, "; ")};
}

}  // namespace

bool Confinement::has_lapsed() const { return lease && sys::is_readable(lease.get()); }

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
    } else if (std::ranges::count(options, "name=systemd") > 0) {
      offer(mounts.systemd);
    }
  }
  return mounts;
}

Result<Confinement> find_confinement(const ConfinementSettings& settings, std::string_view name) {
  if (settings.isolation == "none") return Confinement{.why_none = "berth.toml turns isolation off"};
  Confinement found = TRY(try_mechanisms(settings, name));
  if (!found.top.confines() && settings.isolation != "auto")
    return fail("berth.toml demands {} isolation, but {}", settings.isolation, found.why_none);
  if (found.top.confines() && systemd_is_init())
    found.user_manager = settings.hide_user_manager ? UserManager::kHidden : UserManager::kReachable;
  return found;
}

Result<> leave_job_cgroups(const Cgroup& top) {
  // The job may be an earlier daemon's, in another scope.
  if (!top.confines() || !contains(sys::read_value("/proc/self/cgroup"), "/" + sys::name_of(top.path) + "/")) return {};
  const Cgroup own = top.child("queue");
  if (!sys::exists(own.path)) TRY(own.create({}));
  return own.enter();
}

}  // namespace berth::isolate
