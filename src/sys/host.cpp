#include "sys/host.h"

#include <sched.h>
#include <sys/random.h>
#include <sys/utsname.h>

#include <algorithm>

#include "sys/files.h"

namespace berth::sys {

std::string full_host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

std::string host_name() { return std::string(cut(full_host_name(), '.').first); }

std::string boot_id() { return read_value("/proc/sys/kernel/random/boot_id"); }

std::uint32_t cpu_count() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) return static_cast<std::uint32_t>(CPU_COUNT(&allowed));
  return static_cast<std::uint32_t>(::sysconf(_SC_NPROCESSORS_ONLN));
}

Bytes memory_size() {
  return static_cast<Bytes>(::sysconf(_SC_PHYS_PAGES)) * static_cast<Bytes>(::sysconf(_SC_PAGESIZE));
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (::getrandom(&number, sizeof number, 0) == sizeof number) return number;
  return static_cast<std::uint64_t>(steady_now().time_since_epoch().count()) ^
         (static_cast<std::uint64_t>(::getpid()) << 40U);
}

Time now() { return std::chrono::floor<Seconds>(std::chrono::system_clock::now()); }

Instant deadline_in(Millis delay) { return steady_now() + std::min<Millis>(delay, std::chrono::years(100)); }

}  // namespace berth::sys
