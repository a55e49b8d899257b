#include "isolate/device_filter.h"

#include <linux/bpf.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <map>

#include "base/text.h"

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

bpf_insn copy_register(std::uint8_t target, std::uint8_t source) {
  bpf_insn result = instruction(BPF_ALU64 | BPF_MOV | BPF_X, target, 0, 0);
  result.src_reg = source & 0xfU;
  return result;
}

// The start of a program, which allows everything to the users whose ids are below `first_user`.
std::vector<bpf_insn> exemption_below(uid_t first_user) {
  constexpr std::uint8_t kKeptOverCalls = BPF_REG_6;
  std::vector<bpf_insn> program = {
      copy_register(kKeptOverCalls, kContext),
      instruction(BPF_JMP | BPF_CALL, 0, 0, BPF_FUNC_get_current_uid_gid),
      copy_register(kContext, kKeptOverCalls),
      instruction(BPF_ALU64 | BPF_LSH, kVerdict, 0, 32),  // The upper half is the group.
      instruction(BPF_ALU64 | BPF_RSH, kVerdict, 0, 32),
      instruction(BPF_JMP | BPF_JGE, kVerdict, 2, first_user),
  };
  give_verdict(program, true);
  return program;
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

int bpf(int command, bpf_attr& attributes) {
  return static_cast<int>(::syscall(SYS_bpf, command, &attributes, sizeof attributes));
}

Result<sys::Fd> load_filter(const std::vector<bpf_insn>& instructions) {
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
  return loaded.emplace(devices, TRY(load_filter(assemble(devices)))).first->second.get();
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

Result<sys::Fd> deny_devices_to_users(const sys::Fd& cgroup, const std::vector<dev_t>& devices) {
  // The headers that berth is built with may be from before Linux 5.7, which added links.
  constexpr int kCreateLink = 28;
  struct LinkAttributes {
    std::uint32_t program;
    std::uint32_t target;
    std::uint32_t attach_type;
    std::uint32_t flags;
  };

  std::vector<bpf_insn> instructions = exemption_below(kFirstOrdinaryUser);
  append(instructions, assemble(devices));
  const sys::Fd program = TRY(load_filter(instructions));
  const LinkAttributes wanted{.program = static_cast<std::uint32_t>(program.get()),
                              .target = static_cast<std::uint32_t>(cgroup.get()),
                              .attach_type = BPF_CGROUP_DEVICE,
                              .flags = 0};
  bpf_attr create = blank_attributes();
  std::memcpy(&create, &wanted, sizeof wanted);
  sys::Fd link(bpf(kCreateLink, create));
  if (!link) return os_error(errno, "attach", "the BPF device filter");
  return link;
}

}  // namespace berth::isolate
