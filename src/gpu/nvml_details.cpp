#include "gpu/nvml_details.h"

#include <algorithm>
#include <span>

#include "model/wiring.h"

namespace berth::gpu {
namespace {

struct NvmlProcess {
  unsigned pid;
  unsigned long long memory;  // All ones if it is not known.
  std::array<unsigned, 2> instance;
};

// The list can grow between two calls.
std::optional<std::vector<NvmlProcess>> processes_on(const Nvml& nvml, NvmlDevice device, const char* call) {
  constexpr int kInsufficientSize = 7;
  for (unsigned room = 64; room <= 65536; room *= 4) {
    std::vector<NvmlProcess> list(room);
    unsigned count = room;
    const int code = nvml.call(call, device, &count, list.data());
    list.resize(std::min(count, room));
    if (code == kNvmlSuccess) return list;
    if (code != kInsufficientSize) break;
  }
  return std::nullopt;
}

// "use", UUID, utilisation, memory, and then "processes" and one field for each, if they are known.
Strings describe_use(const Nvml& nvml, NvmlDevice device, const std::string& uuid) {
  std::array<unsigned, 2> load{};
  Strings fields = {"use", uuid};
  fields.push_back(
      nvml.call("nvmlDeviceGetUtilizationRates", device, load.data()) == kNvmlSuccess ? std::to_string(load[0]) : "");
  const NvmlMemory memory = ask_memory(nvml, device);
  fields.push_back(memory.is_known() && memory.used <= memory.total ? std::to_string(memory.used) : "");
  const auto computing = processes_on(nvml, device, "nvmlDeviceGetComputeRunningProcesses_v2");
  if (!computing) return fields;
  fields.emplace_back("processes");
  const auto add = [&](const NvmlProcess& process, std::string_view kind) {
    fields.push_back(
        fmt::format("{} {} {}", kind, process.pid, process.memory == ~0ULL ? "-" : std::to_string(process.memory)));
  };
  for (const NvmlProcess& process : *computing) add(process, "computes");
  for (const NvmlProcess& process :
       processes_on(nvml, device, "nvmlDeviceGetGraphicsRunningProcesses_v2").value_or(std::vector<NvmlProcess>())) {
    if (std::ranges::count(*computing, process.pid, &NvmlProcess::pid) == 0) add(process, "draws");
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

// "gauges", UUID, and then the numbers of GpuUse from `milliwatts` on. The ECC counts are those of the card's life,
// since the others start again whenever its last user leaves.
Strings describe_gauges(const Nvml& nvml, NvmlDevice device, const std::string& uuid) {
  constexpr int kLifetime = 1;
  Strings fields = {"gauges", uuid};
  const auto ask = [&](auto value, const char* name, auto... arguments) {
    fields.push_back(nvml.call(name, device, arguments..., &value) == kNvmlSuccess ? std::to_string(value) : "");
  };
  ask(0U, "nvmlDeviceGetPowerUsage");
  ask(0ULL, "nvmlDeviceGetTotalEnergyConsumption");
  ask(0U, "nvmlDeviceGetTemperature", 0);
  for (const int type : {0, 1}) ask(0ULL, "nvmlDeviceGetTotalEccErrors", type, kLifetime);
  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  const bool remaps =
      nvml.call("nvmlDeviceGetRemappedRows", device, &corrected, &uncorrected, &pending, &failed) == kNvmlSuccess;
  for (const unsigned count : {corrected + uncorrected, pending, failed})
    fields.push_back(remaps ? std::to_string(count) : "");
  return fields;
}

void read_gauges(const std::vector<std::string_view>& fields, GpuUse& use) {
  const auto count = [&](std::size_t position) { return to_number<std::uint64_t>(fields[position]); };
  use.milliwatts = to_number<std::uint32_t>(fields[2]);
  use.millijoules = count(3);
  use.celsius = to_number<std::uint32_t>(fields[4]);
  use.wear = {.corrected = count(5),
              .uncorrected = count(6),
              .remapped = count(7),
              .remap_pending = count(8),
              .remap_failed = count(9)};
}

// "links", UUID, and the far end of each NVLink that is up.
Strings describe_links(const Nvml& nvml, NvmlDevice device, const std::string& uuid) {
  constexpr unsigned kMostLinks = 36;
  constexpr int kNvSwitch = 2;
  Strings fields = {"links", uuid};
  for (unsigned link = 0; link < kMostLinks; ++link) {
    int is_up = 0;
    int kind = 0;
    NvmlPci far_end{};
    if (nvml.call("nvmlDeviceGetNvLinkState", device, link, &is_up) != kNvmlSuccess || is_up == 0) continue;
    if (nvml.call("nvmlDeviceGetNvLinkRemoteDeviceType", device, link, &kind) == kNvmlSuccess && kind == kNvSwitch) {
      fields.emplace_back(kFabric);
    } else if (nvml.call("nvmlDeviceGetNvLinkRemotePciInfo_v2", device, link, &far_end) == kNvmlSuccess) {
      fields.push_back(normalise_pci(far_end.address()).value_or(""));
    }
  }
  return fields;
}

// "split", UUID; and for each instance "instance", its parent, its UUID, its two ids, its memory and its name.
void describe_instances(const Nvml& nvml, NvmlDevice device, const std::string& uuid, std::vector<Strings>& lines) {
  unsigned mode = 0;
  unsigned pending = 0;
  unsigned slots = 0;
  if (nvml.call("nvmlDeviceGetMigMode", device, &mode, &pending) != kNvmlSuccess || mode == 0) return;
  lines.push_back({"split", uuid});
  nvml.call("nvmlDeviceGetMaxMigDeviceCount", device, &slots);
  for (unsigned slot = 0; slot < slots; ++slot) {
    NvmlDevice instance = nullptr;
    std::array<char, 97> own{};
    std::array<char, 97> name{};
    unsigned gpu_instance = 0;
    unsigned compute_instance = 0;
    // A slot may be empty.
    if (nvml.call("nvmlDeviceGetMigDeviceHandleByIndex", device, slot, &instance) != kNvmlSuccess ||
        nvml.call("nvmlDeviceGetUUID", instance, own.data(), 96U) != kNvmlSuccess ||
        nvml.call("nvmlDeviceGetGpuInstanceId", instance, &gpu_instance) != kNvmlSuccess ||
        nvml.call("nvmlDeviceGetComputeInstanceId", instance, &compute_instance) != kNvmlSuccess)
      continue;
    nvml.call("nvmlDeviceGetName", instance, name.data(), 96U);
    const NvmlMemory memory = ask_memory(nvml, instance);
    lines.push_back({"instance", uuid, own.data(), std::to_string(gpu_instance), std::to_string(compute_instance),
                     memory.is_known() ? std::to_string(memory.total) : "", name.data()});
    lines.push_back(describe_use(nvml, instance, own.data()));
  }
}

}  // namespace

std::vector<Strings> describe_details(const Nvml& nvml, NvmlDevice device, const std::string& uuid) {
  std::vector<Strings> lines = {describe_use(nvml, device, uuid), describe_gauges(nvml, device, uuid),
                                describe_links(nvml, device, uuid)};
  describe_instances(nvml, device, uuid, lines);
  return lines;
}

void read_detail(const std::vector<std::string_view>& fields, NvmlReport& report) {
  if (fields.size() < 2) return;
  const std::string uuid(fields[1]);
  if (fields[0] == "use" && fields.size() >= 4) report.use[uuid] = read_use(fields);
  if (fields[0] == "gauges" && fields.size() >= 10) read_gauges(fields, report.use[uuid]);
  if (fields[0] == "links") report.links[uuid] = {fields.begin() + 2, fields.end()};
  if (fields[0] == "split") report.in_mig_mode.push_back(uuid);
  if (fields[0] == "instance" && fields.size() >= 7)
    report.instances.push_back({.parent = uuid,
                                .uuid = std::string(fields[2]),
                                .gpu_instance = to_number<std::uint32_t>(fields[3]).value_or(0),
                                .compute_instance = to_number<std::uint32_t>(fields[4]).value_or(0),
                                .memory = to_number<Bytes>(fields[5]),
                                .model = std::string(fields[6])});
}

}  // namespace berth::gpu
