#include "prove/observation.h"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>

#include "engines/history.h"
#include "engines/registry.h"
#include "gpu/kernel.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/users.h"
#include "sys/waiting.h"
#include "sys/worker.h"

namespace berth::prove {
namespace {

std::string describe_system() {
  utsname kernel{};
  ::uname(&kernel);
  const std::string driver = sys::read_value("/sys/module/nvidia/version");
  return fmt::format("Linux {} on {}, glibc {}, NVIDIA's driver {}", kernel.release, kernel.machine,
                     ::gnu_get_libc_version(), driver.empty() ? "unknown" : driver);
}

// Opening a sick card can hang.
Result<std::vector<Gpu>> cards_that_open(Millis patience) {
  const std::string answer = TRY(sys::within(patience, []() -> Result<std::string> {
    std::vector<Gpu> cards = gpu::kernel_cards();
    std::erase_if(cards, [](const Gpu& card) {
      return card.make != Make::kNvidia || !card.minor ||
             !sys::open_file(fmt::format("/dev/nvidia{}", *card.minor), O_RDWR | O_NOCTTY);
    });
    return encode(cards);
  }));
  std::optional<std::vector<Gpu>> cards = decode<std::vector<Gpu>>(answer);
  if (!cards) return fail("its answer was cut short");
  return *std::move(cards);
}

Observation look_around(std::size_t cards_asked_for, const engines::EngineEntry& engine) {
  const Seconds patience = queue::Home::locate()
                               .and_then([](const queue::Home& home) { return home.settings(); })
                               .value_or(config::Settings())
                               .cuda_timeout();
  Observation seen{.host = sys::host_name(), .system = describe_system()};
  const std::string granted = sys::variable("BERTH_GPU_UUIDS");
  for (const std::string_view uuid : split(granted, ',')) {
    if (!uuid.empty()) seen.granted.emplace_back(uuid);
  }
  if (const char* const list = std::getenv("CUDA_VISIBLE_DEVICES")) seen.cuda_visible_devices = list;

  // Nothing is run on a card that is plainly another job's.
  seen.cuda = gpu::ask_cuda(patience, [&](const gpu::CudaDevice& device, const std::vector<gpu::CudaDevice>& all) {
    if (seen.granted.empty()) return all.size() == cards_asked_for;
    return std::ranges::any_of(seen.granted, [&](const std::string& uuid) { return device.is(uuid); });
  });
  Result<std::vector<Gpu>> opened = cards_that_open(patience);
  if (opened) {
    seen.opened = *std::move(opened);
  } else {
    seen.open_problem = opened.error().message;
  }
  if (!engine.capabilities.runs_jobs_here) {
    const std::string job = sys::variable(engine.job_id_variable.c_str());
    seen.record_on_node = find_record(engine.name, job, "", sys::now() - Seconds(600)).value_or(std::nullopt);
  }
  return seen;
}

// It gives up in the end, since whoever submitted the job may have been killed.
void await_release(const std::string& folder) {
  const sys::Instant deadline = sys::deadline_in(Seconds(120));
  while (sys::steady_now() < deadline) {
    // Listing the folder makes NFS ask the server, where it would remember that a file was missing.
    const Strings names = sys::list_folder(folder);
    if (names.empty() || std::ranges::count(names, kReleaseFile) > 0) return;
    sys::sleep_for(Millis(100));
  }
}

}  // namespace

std::string observation_file(const std::string& folder, std::size_t place) {
  return fmt::format("{}/{}.observed", folder, place);
}

Result<> observe(const Strings& arguments) {
  const auto misuse = [] { return bad_input("this is for `berth doctor --prove` to run"); };
  if (arguments.size() != 4) return misuse();
  const auto place = to_number<std::size_t>(arguments[1]);
  const auto cards = to_number<std::size_t>(arguments[2]);
  const engines::EngineEntry* const engine = engines::find_engine(engines::registry(), arguments[3]);
  if (!place || !cards || engine == nullptr) return misuse();
  const std::string& folder = arguments[0];
  TRY(sys::replace_file(observation_file(folder, *place), encode(look_around(*cards, *engine)), 0600));
  if (cards == 1U) await_release(folder);
  return {};
}

Result<std::optional<Record>> find_record(std::string_view engine, const std::string& job, const std::string& host,
                                          Time since) {
  const std::unique_ptr<history::Store> store = TRY(engines::history_to_read(TRY(queue::Home::locate())));
  // Job ids wrap, and other queues that share the store have the same ones.
  std::vector<Record> records =
      TRY(history::find_all(*store, {.job = job, .user = sys::user_name(::geteuid()), .host = host, .since = since}));
  std::erase_if(records, [&](const Record& record) { return record.engine != engine || !record.started; });
  if (records.empty()) return std::optional<Record>();
  return std::optional(std::move(records.back()));
}

}  // namespace berth::prove
