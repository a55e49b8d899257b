#include "isolate/confinement.h"

#include "support.h"

namespace berth::isolate {
namespace {

TEST(CgroupMounts, AreFoundOnAHybridHost) {
  const Mounts mounts = find_cgroup_mounts(
      "1 0 0:1 / /run/other rw - cgroup2 none rw\n"
      "2 0 0:2 / /sys/fs/cgroup/unified rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
      "3 0 0:3 / /sys/fs/cgroup/devices rw - cgroup cgroup rw,devices\n"
      "4 0 0:4 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\nnonsense -\n");
  EXPECT_EQ(mounts.unified, "/sys/fs/cgroup/unified");
  EXPECT_EQ(mounts.devices, "/sys/fs/cgroup/devices");
  EXPECT_EQ(mounts.freezer, "");
}

}  // namespace
}  // namespace berth::isolate
