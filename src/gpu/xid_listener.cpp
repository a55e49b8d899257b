#include "gpu/xid_listener.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>

#include <array>
#include <csignal>
#include <map>

#include "gpu/nvml_library.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

namespace berth::gpu {
namespace {

struct NvmlEvent {
  NvmlDevice device;
  unsigned long long type;
  unsigned long long data;
  std::array<unsigned, 2> instance;
};

bool has_reader(int fd) {
  pollfd pipe{.fd = fd};
  return !sys::wait_for({&pipe, 1}, sys::steady_now());
}

}  // namespace

void write_xid_events(int fd, const Strings& addresses) {
  constexpr unsigned long long kXidEvents = 8;
  constexpr int kTimeout = 10;
  constexpr unsigned kWaitMillis = 5000;
  void* const library = ::dlopen(kNvmlLibrary, RTLD_LAZY);
  if (library == nullptr) return;
  const Nvml nvml(library);
  void* set = nullptr;
  if (nvml.call("nvmlInit_v2") != kNvmlSuccess || nvml.call("nvmlEventSetCreate", &set) != kNvmlSuccess) return;

  std::map<NvmlDevice, std::string> cards;
  for (const std::string& address : addresses) {
    NvmlDevice device = nullptr;
    if (nvml.call("nvmlDeviceGetHandleByPciBusId_v2", address.c_str(), &device) == kNvmlSuccess &&
        nvml.call("nvmlDeviceRegisterEvents", device, kXidEvents, set) == kNvmlSuccess)
      cards[device] = address;
  }
  while (!cards.empty() && has_reader(fd)) {
    NvmlEvent event{};
    const int code = nvml.call("nvmlEventSetWait_v2", set, &event, kWaitMillis);
    if (code != kNvmlSuccess && code != kTimeout) return;
    if (code == kNvmlSuccess && event.type == kXidEvents && cards.contains(event.device))
      static_cast<void>(sys::write_all(fd, fmt::format("{} {}\n", cards[event.device], event.data), "a pipe"));
  }
}

Result<XidListener> XidListener::start(const Strings& addresses) {
  sys::Pipe pipe = TRY(sys::make_pipe(O_NONBLOCK));
  Strings argv{"berth", kListenerVerb};
  append(argv, addresses);
  const pid_t pid = TRY(sys::spawn_helper(sys::kOwnProgram, argv, sys::current_environment(), pipe.write.get()));
  sys::ProcessHandle process = TRY(sys::ProcessHandle::open(pid));
  return XidListener(std::move(pipe.read), std::move(process));
}

XidListener::~XidListener() {
  if (pipe_) process_.send_signal(SIGKILL);  // One that was moved from has no pipe.
}

Result<std::vector<Fault>> XidListener::take() {
  const Result<std::size_t> got = sys::read_some(pipe_.get(), unread_, "NVML's events");
  if (got ? *got == 0 : got.error().code != EAGAIN) return fail("NVML gives no more events");
  const std::string whole = unread_.substr(0, unread_.rfind('\n') + 1);
  unread_.erase(0, whole.size());
  std::vector<Fault> faults;
  const Time now = sys::now();
  for (const std::string_view line : split(whole, '\n')) {
    const auto [address, number] = cut(line, ' ');
    if (const auto code = to_number<std::uint32_t>(number))
      faults.push_back({.time = now,
                        .since = now,
                        .pci = std::string(address),
                        .kind = "xid",
                        .code = *code,
                        .cause = cause_of_xid(*code, "")});
  }
  return faults;
}

}  // namespace berth::gpu
