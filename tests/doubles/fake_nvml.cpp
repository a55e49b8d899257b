// Stands in for libnvidia-ml.so.1. It does what the file "cards" beside the library says, which has lines of:
//
//   init CODE | init hang | init crash | shutdown hang
//   card BEHAVIOUR UUID MINOR PCI MEBIBYTES MODEL...
//   process UUID PID MEBIBYTES computes|draws
//   load UUID PERCENT
//   power UUID WATTS
//   memory UUID RESERVED_MEBIBYTES USED_MEBIBYTES
//   wear UUID CORRECTED UNCORRECTED REMAPPED PENDING FAILED
//   events      (lines of "PCI XID" in the file "events" are then delivered, also those that come later)
//   link UUID PCI|switch
//   instance UUID OWN_UUID GPU_INSTANCE MEBIBYTES MODEL...
//
// where BEHAVIOUR is ok, hang, lost (no handle), fading (lost once it has a handle), denied, blocked (by a cgroup),
// sleepy (persistence mode off), terse (NOT_SUPPORTED for all but its UUID and address), or old (its driver lacks
// version 2 of the memory call). A card of 0 MEBIBYTES answers NOT_SUPPORTED about its memory.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

namespace {

constexpr int kSuccess = 0;
constexpr int kUninitialized = 1;
constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;
constexpr int kNoPermission = 4;
constexpr int kNotFound = 6;
constexpr int kInsufficientSize = 7;
constexpr int kTimeout = 10;
constexpr int kFunctionNotFound = 13;
constexpr int kGpuIsLost = 15;
constexpr int kOperatingSystem = 17;
constexpr int kVersionMismatch = 18;
constexpr int kArgumentVersionMismatch = 25;

struct Process {
  unsigned pid = 0;
  unsigned long long mebibytes = 0;
  std::string kind;
};

struct Card {
  std::string behaviour;
  std::string uuid;
  unsigned minor = 0;
  std::string pci;
  unsigned long long mebibytes = 0;
  std::string model;
  std::vector<Process> processes;
  unsigned load = 0;
  unsigned watts = 0;
  unsigned long long reserved_mebibytes = 0;
  std::optional<unsigned long long> used_mebibytes;
  std::vector<unsigned> wear;
  bool is_listened_to = false;
  std::vector<std::string> links;
  std::string parent;  // Of a MIG instance, whose `minor` is its id.
};

struct Library {
  bool started = false;
  bool hangs_at_shutdown = false;
  bool has_events = false;
  int events_delivered = 0;
  std::vector<Card> cards;
  std::vector<Card> instances;
};

Library& library() {
  static Library state;
  return state;
}

[[noreturn]] void hang() {
  for (;;) ::pause();
}

std::string script_path(const char* name) {
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&script_path), &self);
  const std::string file = self.dli_fname;
  return file.substr(0, file.rfind('/')) + "/" + name;
}

int answer(const Card* card, bool always_supported) {
  if (card->behaviour == "fading") return kGpuIsLost;
  return card->behaviour == "terse" && !always_supported ? kNotSupported : kSuccess;
}

int copy_text(int code, const std::string& text, char* out, unsigned size) {
  if (code != kSuccess) return code;
  if (text.size() >= size) return kInsufficientSize;
  std::memcpy(out, text.c_str(), text.size() + 1);
  return kSuccess;
}

// What a line that starts with a card's UUID says of it.
void describe(Card& card, const std::string& kind, std::istream& words) {
  if (kind == "load") words >> card.load;
  if (kind == "power") words >> card.watts;
  if (kind == "memory") words >> card.reserved_mebibytes >> card.used_mebibytes.emplace();
  for (unsigned count = 0; kind == "wear" && words >> count;) card.wear.push_back(count);
  if (kind == "link") words >> card.links.emplace_back();
  if (kind == "instance") {
    Card& instance = library().instances.emplace_back(Card{.parent = card.uuid});
    std::getline(words >> instance.uuid >> instance.minor >> instance.mebibytes >> std::ws, instance.model);
  }
  if (kind != "process") return;
  Process& process = card.processes.emplace_back();
  words >> process.pid >> process.mebibytes >> process.kind;
}

int list_processes(const Card* card, const std::string& kind, unsigned* count, char* out) {
  const unsigned room = *count;
  *count = 0;
  for (const Process& process : card->processes) {
    if (process.kind != kind || ++*count > room) continue;
    const unsigned long long bytes = process.mebibytes << 20U;
    char* const entry = out + (std::size_t{24} * (*count - 1));
    std::memcpy(entry, &process.pid, 4);
    std::memcpy(entry + 8, &bytes, 8);
  }
  return *count > room ? kInsufficientSize : answer(card, false);
}

// Without a "memory" line, what is used is more than the card has, as on drivers that do not know it.
int write_sizes(const Card* card, std::vector<unsigned long long> mebibytes, char* out) {
  if (answer(card, false) != kSuccess) return answer(card, false);
  if (card->mebibytes == 0) return kNotSupported;
  for (unsigned long long& size : mebibytes) size <<= 20U;
  if (!card->used_mebibytes) mebibytes.back() = ~0ULL;
  std::memcpy(out, mebibytes.data(), 8 * mebibytes.size());
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVML's names.
extern "C" {

int nvmlInit_v2() {
  std::ifstream script(script_path("cards"));
  for (std::string line; std::getline(script, line);) {
    std::istringstream words(line);
    std::string kind;
    Card card;
    words >> kind >> card.behaviour;
    if (kind == "init" && card.behaviour == "hang") hang();
    if (kind == "init" && card.behaviour == "crash") std::abort();
    if (kind == "init") return std::stoi(card.behaviour);
    if (kind == "events") library().has_events = true;
    if (kind == "shutdown") library().hangs_at_shutdown = true;
    for (Card& earlier : library().cards) {
      if (earlier.uuid == card.behaviour) describe(earlier, kind, words);
    }
    if (kind != "card") continue;
    std::getline(words >> card.uuid >> card.minor >> card.pci >> card.mebibytes >> std::ws, card.model);
    library().cards.push_back(card);
  }
  library().started = true;
  return kSuccess;
}

int nvmlShutdown() {
  if (library().hangs_at_shutdown) hang();
  return kSuccess;
}

const char* nvmlErrorString(int code) {
  return code == kVersionMismatch ? "Driver/library version mismatch" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(library().cards.size());
  return library().started ? kSuccess : kUninitialized;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const Card** handle) {
  if (index >= library().cards.size()) return kInvalidArgument;
  const Card& card = library().cards[index];
  if (card.behaviour == "hang") hang();
  if (card.behaviour == "lost") return kGpuIsLost;
  if (card.behaviour == "denied") return kNoPermission;
  if (card.behaviour == "blocked") return kOperatingSystem;
  *handle = &card;
  return kSuccess;
}

int nvmlDeviceGetUUID(const Card* card, char* out, unsigned size) {
  return copy_text(answer(card, true), card->uuid, out, size);
}

int nvmlDeviceGetName(const Card* card, char* out, unsigned size) {
  return copy_text(answer(card, false), card->model, out, size);
}

int nvmlDeviceGetMinorNumber(const Card* card, unsigned* number) {
  if (answer(card, false) == kSuccess) *number = card->minor;
  return answer(card, false);
}

int nvmlDeviceGetPersistenceMode(const Card* card, int* mode) {
  *mode = card->behaviour == "sleepy" ? 0 : 1;
  return answer(card, false);
}

int nvmlDeviceGetComputeRunningProcesses_v2(const Card* card, unsigned* count, char* processes) {
  return list_processes(card, "computes", count, processes);
}

int nvmlDeviceGetGraphicsRunningProcesses_v2(const Card* card, unsigned* count, char* processes) {
  return list_processes(card, "draws", count, processes);
}

int nvmlDeviceGetUtilizationRates(const Card* card, unsigned* rates) {
  *rates = card->load;
  return answer(card, false);
}

int nvmlDeviceGetPowerUsage(const Card* card, unsigned* milliwatts) {
  *milliwatts = 1000 * card->watts;
  return card->watts > 0 ? kSuccess : kNotSupported;
}

int nvmlDeviceGetTotalEnergyConsumption(const Card* card, unsigned long long* millijoules) {
  const auto uptime =
      std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now().time_since_epoch());
  *millijoules = card->watts * static_cast<unsigned long long>(uptime.count());
  return card->watts > 0 ? kSuccess : kNotSupported;
}

int nvmlDeviceGetTotalEccErrors(const Card* card, unsigned type, int counter, unsigned long long* count) {
  if (card->wear.empty()) return kNotSupported;
  *count = counter == 1 ? card->wear.at(type) : 0;
  return kSuccess;
}

int nvmlDeviceGetRemappedRows(const Card* card, unsigned* corrected, unsigned* uncorrected, unsigned* pending,
                              unsigned* failed) {
  if (card->wear.empty()) return kNotSupported;
  std::tie(*corrected, *uncorrected, *pending, *failed) =
      std::tuple(0, card->wear.at(2), card->wear.at(3), card->wear.at(4));
  return kSuccess;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, const Card** handle) {
  for (const Card& card : library().cards) {
    *handle = &card;
    if (card.pci == address) return kSuccess;
  }
  return kNotFound;
}

int nvmlEventSetCreate(void** set) {
  *set = &library();
  return kSuccess;
}

int nvmlDeviceRegisterEvents(Card* card, unsigned long long types, void* /*set*/) {
  card->is_listened_to = library().has_events && types == 8;
  return card->is_listened_to ? kSuccess : kNotSupported;
}

int nvmlEventSetWait_v2(void* /*set*/, char* event, unsigned /*milliseconds*/) {
  std::ifstream events(script_path("events"));
  std::string address;
  unsigned long long xid = 0;
  for (int i = 0; i <= library().events_delivered; ++i) events >> address >> xid;
  const Card* card = nullptr;
  if (!events || nvmlDeviceGetHandleByPciBusId_v2(address.c_str(), &card) != kSuccess || !card->is_listened_to) {
    ::usleep(20'000);
    return kTimeout;
  }
  ++library().events_delivered;
  const std::array<unsigned long long, 4> fields = {reinterpret_cast<unsigned long long>(card), 8, xid, ~0ULL};
  std::memcpy(event, fields.data(), sizeof fields);
  return kSuccess;
}

int nvmlDeviceGetNvLinkState(const Card* card, unsigned link, int* is_up) {
  *is_up = 1;
  return link < card->links.size() ? kSuccess : kInvalidArgument;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(const Card* card, unsigned link, int* type) {
  *type = card->links.at(link) == "switch" ? 2 : 0;
  return kSuccess;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(const Card* card, unsigned link, char* info) {
  return copy_text(kSuccess, card->links.at(link), info + 36, 32);
}

int nvmlDeviceGetMigMode(const Card* card, unsigned* current, unsigned* pending) {
  *current = *pending = 0;
  for (const Card& instance : library().instances) *current |= instance.parent == card->uuid ? 1U : 0U;
  return answer(card, false);
}

int nvmlDeviceGetMaxMigDeviceCount(const Card* /*card*/, unsigned* count) {
  *count = 7;
  return kSuccess;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const Card* card, unsigned slot, const Card** handle) {
  for (const Card& instance : library().instances) {
    *handle = &instance;
    if (instance.parent == card->uuid && instance.minor == slot) return kSuccess;
  }
  return kNotFound;
}

int nvmlDeviceGetGpuInstanceId(const Card* card, unsigned* id) {
  *id = card->minor;
  return kSuccess;
}

int nvmlDeviceGetComputeInstanceId(const Card* /*card*/, unsigned* id) {
  *id = 0;
  return kSuccess;
}

// Only Slurm's AutoDetect=nvml calls the next six.
int nvmlSystemGetDriverVersion(char* out, unsigned size) { return copy_text(kSuccess, "550.54.15", out, size); }

int nvmlSystemGetNVMLVersion(char* out, unsigned size) { return copy_text(kSuccess, "12.550.54.15", out, size); }

// Every CPU is near every card. slurmd does not start with a card that has none.
int nvmlDeviceGetCpuAffinity(const Card* /*card*/, unsigned words, unsigned long* cpus) {
  std::fill_n(cpus, words, ~0UL);
  return kSuccess;
}

int nvmlDeviceGetSupportedMemoryClocks(const Card* /*card*/, unsigned* /*count*/, unsigned* /*megahertz*/) {
  return kNotSupported;
}

int nvmlDeviceGetComputeRunningProcesses_v3(const Card* card, unsigned* count, char* processes) {
  return list_processes(card, "computes", count, processes);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(const Card* card, unsigned* count, char* processes) {
  return list_processes(card, "draws", count, processes);
}

// The structures are written by offset, so that a wrong layout in berth cannot agree with a copy of itself here.
int nvmlDeviceGetPciInfo_v3(const Card* card, char* info) {
  std::memset(info, 'x', 68);
  return copy_text(answer(card, true), card->pci, info + 36, 32);
}

int nvmlDeviceGetMemoryInfo(const Card* card, char* info) {
  const unsigned long long taken = card->reserved_mebibytes + card->used_mebibytes.value_or(0);
  return write_sizes(card, {card->mebibytes, card->mebibytes - taken, taken}, info);
}

int nvmlDeviceGetMemoryInfo_v2(const Card* card, char* info) {
  if (card->behaviour == "old") return kFunctionNotFound;
  unsigned version = 0;
  std::memcpy(&version, info, sizeof version);
  if (version != 0x02000028) return kArgumentVersionMismatch;
  const unsigned long long used = card->used_mebibytes.value_or(0);
  const unsigned long long unused = card->mebibytes - card->reserved_mebibytes - used;
  return write_sizes(card, {card->mebibytes, card->reserved_mebibytes, unused, used}, info + 8);
}
}
// NOLINTEND(readability-identifier-naming)
