#include "queue/daemon/login_guard.h"

#include <fcntl.h>

#include <utility>

#include "gpu/kernel.h"
#include "isolate/device_filter.h"
#include "sys/files.h"

namespace berth::queue {

void LoginGuard::follow(const std::vector<Gpu>& cards, const isolate::Confinement& confinement) {
  if (!settings_.cards_for_jobs_only) return;
  const Result<> attached = attach(cards, confinement);
  trouble_ = attached ? "" : "cards_for_jobs_only is not in force: " + attached.error().message;
}

Result<> LoginGuard::attach(const std::vector<Gpu>& cards, const isolate::Confinement& confinement) {
  if (!confinement.top.confines()) return fail("jobs are not confined, because {}", confinement.why_none);
  if (confinement.top.mechanism != isolate::Mechanism::kCgroup2) return fail("it needs cgroup v2");
  const std::string slice =
      isolate::find_cgroup_mounts(sys::read_value("/proc/self/mountinfo")).unified + "/user.slice";
  if (confinement.top.path.starts_with(slice + "/")) return fail("the jobs' own cgroups are under user.slice");
  const Result<sys::Fd> folder = sys::open_file(slice, O_RDONLY | O_DIRECTORY);
  if (!folder) return fail("there is no {}, in which systemd keeps logins", slice);

  std::vector<dev_t> devices = gpu::devices_outside({}, cards);
  const std::optional<sys::FileIdentity> identity = sys::identity_of(folder->get());
  if (link_ && devices == denied_ && identity == slice_) return {};
  link_ = TRY(isolate::deny_devices_to_users(*folder, devices));
  denied_ = std::move(devices);
  slice_ = identity;
  return {};
}

}  // namespace berth::queue
