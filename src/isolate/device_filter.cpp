#include "isolate/device_filter.h"

#include <linux/bpf.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <map>

namespace berth::isolate {
namespace {

constexpr std::uint8_t kVerdict = BPF_REG_0;
constexpr std::uint8_t kContext = BPF_REG_1;
constexpr std::uint8_t kType = BPF_REG_2;
constexpr std::uint8_t kMajor = BPF_REG_3;
constexpr std::uint8_t kMinor = BPF_REG_4;

bpf_insn instruction(int code, std::uint8_t target, std::size_t offset, std::uint32_t constant) {
  bpf_insn result{.code = static_cast<std::uint8_t>(code),
                  .off = static_cast<std::int16_t>(offset),
                  .imm = static_cast<std::int32_t>(constant)};
  result.dst_reg = target & 0xfU;
  return result;
}

bpf_insn load_field(std::uint8_t target, std::size_t offset) {
  bpf_insn result = instruction(BPF_LDX | BPF_MEM | BPF_W, target, offset, 0);
  result.src_reg = kContext;
  return result;
}

bpf_insn skip_unless(std::uint8_t field, std::uint32_t value, std::size_t count) {
  return instruction(BPF_JMP | BPF_JNE, field, count, value);
}

void give_verdict(std::vector<bpf_insn>& program, bool allow) {
  program.push_back(instruction(BPF_ALU64 | BPF_MOV, kVerdict, 0, allow ? 1 : 0));
  program.push_back(instruction(BPF_JMP | BPF_EXIT, 0, 0, 0));
}

std::vector<bpf_insn> assemble(const std::vector<dev_t>& devices) {
  constexpr std::size_t kPerDevice = 4;
  std::vector<bpf_insn> program = {
      load_field(kType, offsetof(bpf_cgroup_dev_ctx, access_type)),
      instruction(BPF_ALU | BPF_AND, kType, 0, 0xffff),  // The upper half says read, write or mknod: all are denied.
      load_field(kMajor, offsetof(bpf_cgroup_dev_ctx, major)),
      load_field(kMinor, offsetof(bpf_cgroup_dev_ctx, minor)),
      skip_unless(kType, BPF_DEVCG_DEV_CHAR, kPerDevice * devices.size()),
  };
  for (const dev_t device : devices) {
    program.push_back(skip_unless(kMajor, major(device), 3));
    program.push_back(skip_unless(kMinor, minor(device), 2));
    give_verdict(program, false);
  }
  give_verdict(program, true);
  return program;
}

// The kernel insists that every unused byte is zero, which initialising one member of the union does not promise.
bpf_attr blank_attributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  return attributes;
}

int bpf(bpf_cmd command, bpf_attr& attributes) {
  return static_cast<int>(::syscall(SYS_bpf, command, &attributes, sizeof attributes));
}

Result<sys::Fd> load_filter(const std::vector<dev_t>& devices) {
  const std::vector<bpf_insn> instructions = assemble(devices);
  bpf_attr load = blank_attributes();
  load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  load.insns = reinterpret_cast<std::uintptr_t>(instructions.data());
  load.insn_cnt = static_cast<std::uint32_t>(instructions.size());
  load.license = reinterpret_cast<std::uintptr_t>("");
  // Before Linux 5.11, all of root's programs count against this process's limit on locked memory, which a job
  // inherits.
  rlimit usual{};
  constexpr rlimit kUnlimited{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  const bool is_lifted = ::prlimit(0, RLIMIT_MEMLOCK, &kUnlimited, &usual) == 0;
  sys::Fd program(bpf(BPF_PROG_LOAD, load));
  const int why = errno;
  if (is_lifted) ::setrlimit(RLIMIT_MEMLOCK, &usual);
  if (!program) return os_error(why, "load", "the BPF device filter");
  return program;
}

// The kernel verifies each program that is loaded, which costs more than all else in confining a job.
Result<int> filter_for(const std::vector<dev_t>& devices) {
  constexpr std::size_t kMostKept = 16;
  static std::map<std::vector<dev_t>, sys::Fd> loaded;
  if (const auto found = loaded.find(devices); found != loaded.end()) return found->second.get();
  if (loaded.size() == kMostKept) loaded.clear();
  return loaded.emplace(devices, TRY(load_filter(devices))).first->second.get();
}

}  // namespace

Result<> deny_devices(const sys::Fd& cgroup, const std::vector<dev_t>& devices) {
  const int program = TRY(filter_for(devices));
  bpf_attr attach = blank_attributes();
  attach.target_fd = static_cast<std::uint32_t>(cgroup.get());
  attach.attach_bpf_fd = static_cast<std::uint32_t>(program);
  attach.attach_type = BPF_CGROUP_DEVICE;
  attach.attach_flags = BPF_F_ALLOW_MULTI;
  if (bpf(BPF_PROG_ATTACH, attach) != 0) return os_error(errno, "attach", "the BPF device filter");
  return {};
}

}  // namespace berth::isolate
