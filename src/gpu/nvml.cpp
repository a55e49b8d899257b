#include "gpu/nvml.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "sys/files.h"

namespace berth::gpu {
namespace {

// NVML's interface, as far as it is used here.
using Device = void*;
constexpr int kSuccess = 0;
constexpr int kNotSupported = 3;
constexpr int kNoPermission = 4;
constexpr int kInsufficientSize = 7;
constexpr int kFunctionNotFound = 13;
constexpr int kGpuIsLost = 15;
constexpr int kResetRequired = 16;
constexpr int kBlockedByCgroup = 17;
constexpr unsigned kTextSize = 96;

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  std::array<unsigned, 5> numbers;
  std::array<char, 32> bus_id;
};
struct MemoryInfo {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct ProcessInfo {
  unsigned pid;
  unsigned long long memory;  // All ones if it is not known.
  std::array<unsigned, 2> instance;
};
struct Utilisation {
  unsigned gpu;
  unsigned memory;
};

class Nvml {
 public:
  explicit Nvml(void* library) : library_(library) {}

  // Names carry their suffixes: the bare symbols are older interfaces.
  template <class... Args>
  int call(const char* name, Args... args) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(library_, name));
    return function == nullptr ? kFunctionNotFound : function(args...);
  }

  [[nodiscard]] std::string explain(int code) const {
    const auto function = reinterpret_cast<const char* (*)(int)>(::dlsym(library_, "nvmlErrorString"));
    const char* const text = function == nullptr ? nullptr : function(code);
    return fmt::format("{} (error {})", text == nullptr ? "failure" : text, code);
  }

 private:
  void* library_;
};

// The list can grow between two calls.
std::optional<std::vector<ProcessInfo>> processes_on(const Nvml& nvml, Device device, const char* call) {
  for (unsigned room = 64; room <= 65536; room *= 4) {
    std::vector<ProcessInfo> list(room);
    unsigned count = room;
    const int code = nvml.call(call, device, &count, list.data());
    list.resize(std::min(count, room));
    if (code == kSuccess) return list;
    if (code != kInsufficientSize) break;
  }
  return std::nullopt;
}

// "use", UUID, utilisation, memory, and then "processes" and one field for each, if they are known.
Strings describe_use(const Nvml& nvml, Device device, const std::string& uuid) {
  Utilisation load{};
  MemoryInfo memory{};
  Strings fields = {"use", uuid};
  fields.push_back(nvml.call("nvmlDeviceGetUtilizationRates", device, &load) == kSuccess ? std::to_string(load.gpu)
                                                                                         : "");
  fields.push_back(nvml.call("nvmlDeviceGetMemoryInfo", device, &memory) == kSuccess ? std::to_string(memory.used)
                                                                                     : "");
  const auto computing = processes_on(nvml, device, "nvmlDeviceGetComputeRunningProcesses_v2");
  if (!computing) return fields;
  fields.emplace_back("processes");
  const auto add = [&](const ProcessInfo& process, std::string_view kind) {
    fields.push_back(
        fmt::format("{} {} {}", kind, process.pid, process.memory == ~0ULL ? "-" : std::to_string(process.memory)));
  };
  for (const ProcessInfo& process : *computing) add(process, "computes");
  for (const ProcessInfo& process :
       processes_on(nvml, device, "nvmlDeviceGetGraphicsRunningProcesses_v2").value_or(std::vector<ProcessInfo>())) {
    if (std::ranges::count(*computing, process.pid, &ProcessInfo::pid) == 0) add(process, "draws");
  }
  return fields;
}

GpuUse read_use(const std::vector<std::string_view>& fields) {
  GpuUse use{.utilisation = to_number<std::uint32_t>(fields[2]), .memory = to_number<Bytes>(fields[3])};
  if (fields.size() < 5) return use;
  std::vector<GpuProcess>& processes = use.processes.emplace();
  for (const std::string_view field : std::span(fields).subspan(5)) {
    const std::vector<std::string_view> parts = words(field);
    if (parts.size() == 3)
      processes.push_back({.pid = to_number<std::int32_t>(parts[1]).value_or(0),
                           .memory = to_number<Bytes>(parts[2]),
                           .only_draws = parts[0] == "draws"});
  }
  return use;
}

// "card", health, UUID, minor, PCI address, memory, model, and any shortcomings. What NVML will not say is left empty,
// never zero.
Strings describe_card(const Nvml& nvml, unsigned index, std::vector<Strings>& details) {
  Device device = nullptr;
  if (const int code = nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device); code != kSuccess) {
    return {"card", code == kNoPermission || code == kBlockedByCgroup ? "denied" : "lost", "", "", "", "", ""};
  }
  bool lost = false;
  const auto ask = [&](const char* name, auto... args) {
    const int code = nvml.call(name, device, args...);
    lost = lost || code == kGpuIsLost || code == kResetRequired;
    return code == kSuccess;
  };
  const auto ask_text = [&](const char* name) {
    std::array<char, kTextSize + 1> text{};
    return std::string(ask(name, text.data(), kTextSize) ? text.data() : "");
  };
  unsigned minor_number = 0;
  PciInfo pci{};
  MemoryInfo memory{};
  Strings fields{"card", "ok", ask_text("nvmlDeviceGetUUID")};
  fields.push_back(ask("nvmlDeviceGetMinorNumber", &minor_number) ? std::to_string(minor_number) : "");
  const bool has_address = ask("nvmlDeviceGetPciInfo_v3", &pci);
  fields.emplace_back(pci.bus_id.begin(), has_address ? std::ranges::find(pci.bus_id, '\0') : pci.bus_id.begin());
  fields.push_back(ask("nvmlDeviceGetMemoryInfo", &memory) ? std::to_string(memory.total) : "");
  fields.push_back(ask_text("nvmlDeviceGetName"));
  int persists = 1;
  unsigned processes = 0;
  if (ask("nvmlDeviceGetPersistenceMode", &persists) && persists == 0) fields.emplace_back("no-persistence");
  if (nvml.call("nvmlDeviceGetComputeRunningProcesses_v2", device, &processes, static_cast<void*>(nullptr)) ==
      kNotSupported)
    fields.emplace_back("no-process-list");
  if (lost) fields[1] = "lost";
  if (!lost) details.push_back(describe_use(nvml, device, fields[2]));
  return fields;
}

void write_line(int fd, Strings fields) {
  for (std::string& field : fields) field = printable(field);  // So no tab or newline is left.
  static_cast<void>(sys::write_all(fd, join(fields, "\t") + '\n', "the probe's report"));
}

Gpu read_card(const std::vector<std::string_view>& fields) {
  Gpu card{.uuid = std::string(fields[2]),
           .minor = to_number<std::uint32_t>(fields[3]),
           .pci = normalise_pci(fields[4]).value_or(""),
           .model = std::string(fields[6]),
           .memory = to_number<Bytes>(fields[5])};
  if (fields[1] == "lost") card.health = GpuHealth::kLost;
  if (fields[1] == "denied") card.health = GpuHealth::kNoDevice;
  return card;
}

}  // namespace

void write_nvml_report(int fd) {
  void* const library = ::dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  if (library == nullptr) {
    const std::string_view why = ::dlerror();
    write_line(fd, {why.starts_with("libnvidia-ml.so.1: cannot open") ? "absent" : "problem", std::string(why)});
    return;
  }
  const Nvml nvml(library);
  unsigned count = 0;
  int code = nvml.call("nvmlInit_v2");
  if (code == kSuccess) code = nvml.call("nvmlDeviceGetCount_v2", &count);
  if (code != kSuccess) {
    write_line(fd, {"problem", std::to_string(code), nvml.explain(code)});
    return;
  }
  write_line(fd, {"count", std::to_string(count)});
  for (unsigned index = 0; index < count; ++index) {
    // A card's own line comes last, so that a hang is put down to the right card.
    std::vector<Strings> lines;
    Strings card = describe_card(nvml, index, lines);
    lines.push_back(std::move(card));
    for (Strings& line : lines) write_line(fd, std::move(line));
  }
  nvml.call("nvmlShutdown");
}

NvmlReport read_nvml_report(std::string_view text) {
  NvmlReport report;
  for (const std::string_view line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields[0] == "absent") report.installed = false;
    if (fields[0] == "problem") report.problem = fields.back();
    if (fields[0] == "count") report.count = to_number<std::uint32_t>(fields.back());
    if (fields[0] == "problem" && fields.size() == 3) report.problem_code = to_number<int>(fields[1]).value_or(0);
    if (fields[0] == "use" && fields.size() >= 4) report.use[std::string(fields[1])] = read_use(fields);
    if (fields[0] != "card" || fields.size() < 7) continue;
    const Gpu& card = report.cards.emplace_back(read_card(fields));
    if (line.find("\tno-persistence") != std::string_view::npos) report.without_persistence.push_back(card.pci);
    if (line.ends_with("\tno-process-list")) report.without_process_list.push_back(card.pci);
  }
  return report;
}

}  // namespace berth::gpu
