// Stands in for libcuda.so.1 in the labs. Like the real one, it has the cards in /proc/driver/nvidia whose device nodes
// it can open, numbers those from 0, and then applies CUDA_VISIBLE_DEVICES. Its "fastest first" is the order of the
// minors, which in the labs is the reverse of PCI order.
//
// It adds "JOB UUID" to the file "kernels" beside the library for each kernel that it runs. The file "faults" there
// plants faults, a line each:
//
//   init CODE | init hang | init crash
//   init wait          it waits until there is a file "go"
//   ignore order       CUDA_DEVICE_ORDER has no effect
//   ignore list        CUDA_VISIBLE_DEVICES has no effect
//   hide MINOR         it leaves that card out
//   replace MINOR      that card gives another UUID than the kernel has
//   miscompute MINOR   that card flips one bit of a result
//   refuse MINOR       no context can be made on that card
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "ptx_machine.h"

namespace {

constexpr int kSuccess = 0;
constexpr int kInvalidValue = 1;
constexpr int kNotInitialized = 3;
constexpr int kDeviceUnavailable = 46;
constexpr int kNoDevice = 100;
constexpr int kInvalidDevice = 101;
constexpr int kInvalidContext = 201;
constexpr int kInvalidPtx = 218;
constexpr int kNotFound = 500;
constexpr int kIllegalAddress = 700;
constexpr int kDriverMismatch = 803;
constexpr unsigned long long kMemoryBase = 0x7f0000000000;

struct Card {
  std::string uuid;
  std::string pci;
  std::string model;
  std::string minor;
};

struct Driver {
  bool started = false;
  std::set<std::string> faults;
  std::vector<Card> cards;  // By ordinal.
  const Card* current = nullptr;
  PtxMachine kernel;
  std::vector<char> memory;
  int launch_error = kSuccess;
};

Driver& driver() {
  static Driver only;
  return only;
}

std::filesystem::path beside_library(const char* name) {
  Dl_info library{};
  ::dladdr(reinterpret_cast<void*>(&driver), &library);
  return std::filesystem::path(library.dli_fname).replace_filename(name);
}

bool has_fault(const std::string& line) { return driver().faults.contains(line); }

Card read_card(const std::filesystem::path& folder) {
  Card card{.pci = folder.filename()};
  std::ifstream information(folder / "information");
  for (std::string key, value; std::getline(information, key, ':') && std::getline(information >> std::ws, value);) {
    if (key == "Model") card.model = value;
    if (key == "GPU UUID") card.uuid = value;
    if (key == "Device Minor") card.minor = value;
  }
  if (has_fault("replace " + card.minor)) card.uuid.replace(4, 8, "0badcafe");
  return card;
}

// The descriptors stay open, as the real library's do.
std::vector<Card> openable_cards() {
  std::vector<Card> cards;
  std::error_code no_driver;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/driver/nvidia/gpus", no_driver)) {
    const Card card = read_card(entry.path());
    if (!has_fault("hide " + card.minor) && ::open(("/dev/nvidia" + card.minor).c_str(), O_RDWR | O_NOCTTY) >= 0)
      cards.push_back(card);
  }
  const char* const order = std::getenv("CUDA_DEVICE_ORDER");
  const bool by_address = order != nullptr && std::string(order) == "PCI_BUS_ID" && !has_fault("ignore order");
  std::ranges::sort(cards, {}, by_address ? &Card::pci : &Card::minor);
  return cards;
}

// The place of the card that an entry names, or the number of cards if it names none.
std::size_t place_of(const std::string& entry, const std::vector<Card>& cards) {
  if (entry.starts_with("GPU-")) {
    const auto has_prefix = [&](const Card& card) { return card.uuid.starts_with(entry); };
    if (std::ranges::count_if(cards, has_prefix) != 1) return cards.size();
    return static_cast<std::size_t>(std::ranges::find_if(cards, has_prefix) - cards.begin());
  }
  char* end = nullptr;
  const std::size_t number = std::strtoul(entry.c_str(), &end, 10);
  return end == entry.c_str() ? cards.size() : std::min(number, cards.size());
}

// The first invalid entry ends the list, and a repeated one spoils all of it.
int choose_cards() {
  const std::vector<Card> cards = openable_cards();
  const char* const list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr || has_fault("ignore list")) {
    driver().cards = cards;
  } else {
    std::set<std::size_t> taken;
    std::istringstream entries(list);
    for (std::string entry; std::getline(entries, entry, ',') && place_of(entry, cards) < cards.size();) {
      if (!taken.insert(place_of(entry, cards)).second) return kInvalidDevice;
      driver().cards.push_back(cards[place_of(entry, cards)]);
    }
  }
  return driver().cards.empty() ? kNoDevice : kSuccess;
}

template <class Use>
int with_card(int device, Use use) {
  if (!driver().started) return kNotInitialized;
  if (device < 0 || device >= std::ssize(driver().cards)) return kInvalidDevice;
  return use(driver().cards[static_cast<std::size_t>(device)]);
}

int copy_text(const std::string& text, char* out, int size) {
  if (std::ssize(text) >= size) return kInvalidValue;
  std::memcpy(out, text.c_str(), text.size() + 1);
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
extern "C" {

int cuInit(unsigned flags) {
  std::ifstream faults(beside_library("faults"));
  for (std::string line; std::getline(faults, line);) driver().faults.insert(line);
  if (has_fault("init crash")) std::abort();
  while (has_fault("init hang") || (has_fault("init wait") && !std::filesystem::exists(beside_library("go"))))
    ::usleep(10'000);
  for (const std::string& fault : driver().faults) {
    const long code = fault.starts_with("init ") ? std::strtol(fault.c_str() + 5, nullptr, 10) : 0;
    if (code != 0) return static_cast<int>(code);
  }
  const int code = flags == 0 ? choose_cards() : kInvalidValue;
  driver().started = code == kSuccess;
  return code;
}

int cuDriverGetVersion(int* version) {
  *version = 12040;
  return kSuccess;
}

int cuGetErrorName(int code, const char** name) {
  *name = nullptr;
  if (code == kDeviceUnavailable) *name = "CUDA_ERROR_DEVICE_UNAVAILABLE";
  if (code == kDriverMismatch) *name = "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH";
  return *name == nullptr ? kInvalidValue : kSuccess;
}

int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(driver().cards.size());
  return driver().started ? kSuccess : kNotInitialized;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return with_card(ordinal, [](const Card& /*card*/) { return kSuccess; });
}

int cuDeviceGetUuid_v2(unsigned char* bytes, int device) {
  return with_card(device, [&](const Card& card) {
    std::string digits = card.uuid.substr(4);
    std::erase(digits, '-');
    for (std::size_t i = 0; i < 16; ++i)
      bytes[i] = static_cast<unsigned char>(std::stoul(digits.substr(2 * i, 2), nullptr, 16));
    return kSuccess;
  });
}

int cuDeviceGetPCIBusId(char* out, int size, int device) {
  return with_card(device, [&](const Card& card) {
    std::string address = card.pci;
    for (char& c : address) c = static_cast<char>(std::toupper(c));
    return copy_text(address, out, size);
  });
}

int cuDeviceGetName(char* out, int size, int device) {
  return with_card(device, [&](const Card& card) { return copy_text(card.model, out, size); });
}

int cuDevicePrimaryCtxRetain(const void** context, int device) {
  return with_card(device, [&](const Card& card) {
    *context = &card;
    return has_fault("refuse " + card.minor) ? kDeviceUnavailable : kSuccess;
  });
}

int cuCtxSetCurrent(const void* context) {
  driver().current = static_cast<const Card*>(context);
  return kSuccess;
}

int cuModuleLoadData(void** module, const char* image) {
  if (driver().current == nullptr) return kInvalidContext;
  *module = &(driver().kernel = PtxMachine());
  return driver().kernel.load(image) ? kSuccess : kInvalidPtx;
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  *function = module;
  return static_cast<PtxMachine*>(module)->name() == name ? kSuccess : kNotFound;
}

int cuMemAlloc_v2(unsigned long long* address, std::size_t size) {
  if (driver().current == nullptr) return kInvalidContext;
  driver().memory.assign(size, 0);
  *address = kMemoryBase;
  return kSuccess;
}

int cuLaunchKernel(void* function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned /*shared_memory*/, void* stream, void** arguments,
                   void** extras) {
  if (blocks_y * blocks_z * threads_y * threads_z != 1 || threads > 1024 || stream != nullptr || extras != nullptr)
    return kInvalidValue;
  const char* const job = std::getenv("BERTH_JOB_ID");
  std::ofstream(beside_library("kernels"), std::ios::app)
      << (job == nullptr ? "?" : job) + (" " + driver().current->uuid + "\n");
  if (!static_cast<PtxMachine*>(function)->run(blocks, threads, arguments, kMemoryBase, driver().memory))
    driver().launch_error = kIllegalAddress;
  if (has_fault("miscompute " + driver().current->minor)) driver().memory.back() ^= 1;
  return kSuccess;
}

int cuCtxSynchronize() { return driver().launch_error; }

int cuMemcpyDtoH_v2(void* out, unsigned long long address, std::size_t size) {
  if (address != kMemoryBase || size > driver().memory.size()) return kInvalidValue;
  std::memcpy(out, driver().memory.data(), size);
  return kSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
