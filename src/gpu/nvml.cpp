#include "gpu/nvml.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "gpu/nvml_details.h"
#include "sys/files.h"

namespace berth::gpu {
namespace {

// NVML's codes.
constexpr int kNotSupported = 3;
constexpr int kNoPermission = 4;
constexpr int kGpuIsLost = 15;
constexpr int kResetRequired = 16;
constexpr int kBlockedByCgroup = 17;
constexpr unsigned kTextSize = 96;

// "card", health, UUID, minor, PCI address, memory, model, and any shortcomings. What NVML will not say is left empty,
// never zero.
Strings describe_card(const Nvml& nvml, unsigned index, std::vector<Strings>& details) {
  NvmlDevice device = nullptr;
  if (const int code = nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device); code != kNvmlSuccess) {
    return {"card", code == kNoPermission || code == kBlockedByCgroup ? "denied" : "lost", "", "", "", "", ""};
  }
  bool lost = false;
  const auto note_loss = [&](int code) { lost = lost || code == kGpuIsLost || code == kResetRequired; };
  const auto ask = [&](const char* name, auto... args) {
    const int code = nvml.call(name, device, args...);
    note_loss(code);
    return code == kNvmlSuccess;
  };
  const auto ask_text = [&](const char* name) {
    std::array<char, kTextSize + 1> text{};
    return std::string(ask(name, text.data(), kTextSize) ? text.data() : "");
  };
  unsigned minor_number = 0;
  NvmlPci pci{};
  Strings fields{"card", "ok", ask_text("nvmlDeviceGetUUID")};
  fields.push_back(ask("nvmlDeviceGetMinorNumber", &minor_number) ? std::to_string(minor_number) : "");
  fields.push_back(ask("nvmlDeviceGetPciInfo_v3", &pci) ? pci.address() : "");
  const NvmlMemory memory = ask_memory(nvml, device);
  note_loss(memory.code);
  fields.push_back(memory.is_known() ? std::to_string(memory.total) : "");
  fields.push_back(ask_text("nvmlDeviceGetName"));
  int persists = 1;
  unsigned processes = 0;
  if (ask("nvmlDeviceGetPersistenceMode", &persists) && persists == 0) fields.emplace_back("no-persistence");
  if (nvml.call("nvmlDeviceGetComputeRunningProcesses_v2", device, &processes, static_cast<void*>(nullptr)) ==
      kNotSupported)
    fields.emplace_back("no-process-list");
  if (lost) fields[1] = "lost";
  if (!lost) details = describe_details(nvml, device, fields[2]);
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
  void* const library = ::dlopen(kNvmlLibrary, RTLD_LAZY);
  if (library == nullptr) {
    const std::string_view why = ::dlerror();
    write_line(fd, {why.starts_with("libnvidia-ml.so.1: cannot open") ? "absent" : "problem", std::string(why)});
    return;
  }
  const Nvml nvml(library);
  unsigned count = 0;
  int code = nvml.call("nvmlInit_v2");
  if (code == kNvmlSuccess) code = nvml.call("nvmlDeviceGetCount_v2", &count);
  if (code != kNvmlSuccess) {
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
    read_detail(fields, report);
    if (fields[0] != "card" || fields.size() < 7) continue;
    const Gpu& card = report.cards.emplace_back(read_card(fields));
    if (is_unified_model(card.model) && report.use.contains(card.uuid))
      report.use[card.uuid].memory = memory_of_processes(report.use[card.uuid]);
    if (line.find("\tno-persistence") != std::string_view::npos) report.without_persistence.push_back(card.pci);
    if (line.ends_with("\tno-process-list")) report.without_process_list.push_back(card.pci);
  }
  return report;
}

}  // namespace berth::gpu
