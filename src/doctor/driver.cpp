#include <unistd.h>

#include "doctor/doctor.h"
#include "isolate/device_filter.h"
#include "sys/capture.h"
#include "sys/files.h"

namespace berth::doctor {

check::Chapter driver_chapter() {
  return R"rules(
# `berth doctor` on a host
== nouveau
The open nouveau driver holds a card, so NVIDIA's cannot. Blacklisting it is not enough while it is still in the initrd,
which is loaded before /etc is read.
== card-without-driver
An NVIDIA card is on the PCI bus, and NVIDIA's driver does not have it.
== driver-mismatch
NVML cannot start. After an upgrade, its library is newer than the kernel module that is still loaded.
== card-not-answering
NVML says that the card is lost, or did not answer for it in time.
== device-node
A device node that CUDA needs is missing, or this user cannot open it.
== cards-for-jobs-only
berth.toml has `cards_for_jobs_only`, so a program that is started at a login finds no GPU. This is a note while that is
so, and a warning if the cards can be opened all the same.
== no-process-list
The driver cannot list the card's processes, so a tool that looks for idle cards sees it as always free or always busy.
== persistence-off
Without persistence mode the driver starts the card anew for each job, which takes seconds, and its device nodes may be
missing when slurmd starts.
)rules";
}

namespace {

constexpr std::string_view kRebuild = "run `update-initramfs -u` or `dracut -f`, and reboot";

bool is_loaded(const std::string& root, std::string_view module) {
  return sys::exists(fmt::format("{}/sys/module/{}/initstate", root, module));
}

std::string blacklist_of_nouveau(const std::string& root) {
  for (const std::string_view folder : words("/etc/modprobe.d /usr/lib/modprobe.d /lib/modprobe.d")) {
    for (const std::string& name : sys::list_folder(root + std::string(folder))) {
      const std::string text = sys::read_value(fmt::format("{}{}/{}", root, folder, name));
      const auto forbids = [](std::string_view line) {
        return words(cut(line, '#').first) == words("blacklist nouveau");
      };
      if (name.ends_with(".conf") && std::ranges::any_of(split(text, '\n'), forbids))
        return fmt::format("{}/{}", folder, name);
    }
  }
  return "";
}

// The initrd's path, if it has nouveau and not the file that forbids it.
std::string stale_initrd(const std::string& root, const std::string& blacklist) {
  const std::string release = sys::read_value(root + "/proc/sys/kernel/osrelease");
  for (const auto& [lister, path] : {std::pair("lsinitramfs", fmt::format("/boot/initrd.img-{}", release)),
                                     std::pair("lsinitrd", fmt::format("/boot/initramfs-{}.img", release))}) {
    if (!sys::exists(root + path)) continue;
    const std::string listing = sys::output_of({lister, root + path}, Seconds(60)).value_or("");
    if (contains(listing, "/nouveau.ko") && !contains(listing, "modprobe.d/" + sys::name_of(blacklist))) return path;
  }
  return "";
}

void examine_nouveau(const std::string& root, Findings& out) {
  const std::string blacklist = blacklist_of_nouveau(root);
  const bool is_off_at_boot =
      contains_any(sys::read_value(root + "/proc/cmdline"), "blacklist=nouveau nouveau.modeset=0");
  const bool loaded = is_loaded(root, "nouveau");
  const std::string initrd = blacklist.empty() || is_off_at_boot ? "" : stale_initrd(root, blacklist);
  if (!initrd.empty()) {
    out.add(loaded ? Severity::kError : Severity::kWarning, "nouveau", {},
            "nouveau is blacklisted in {}, but is still in the initrd, {}", blacklist,
            loaded ? "which has loaded it" : "which may load it at the next boot")
        .file(initrd)
        .help(std::string(kRebuild));
  } else if (loaded && !blacklist.empty()) {
    out.error("nouveau", {}, "nouveau is loaded although it is blacklisted, so the initrd probably still has it")
        .file(blacklist)
        .help(std::string(kRebuild));
  } else if (loaded) {
    out.error("nouveau", {}, "nouveau is loaded, and keeps NVIDIA's driver from the cards")
        .help("write \"blacklist nouveau\" to /etc/modprobe.d/nouveau.conf, {}", kRebuild);
  }
}

void examine_node(const Machine& machine, const std::string& path, std::string_view purpose, Severity severity,
                  Findings& out) {
  if (::access((machine.root + path).c_str(), R_OK | W_OK) == 0) return;
  if (errno == ENOENT) {
    out.add(severity, "device-node", {}, "{}, {}, is missing", path, purpose)
        .file(path)
        .help(
            "run `nvidia-modprobe -c0 -u` or `nvidia-smi` as root, and enable nvidia-persistenced so that it is there "
            "after a boot");
  } else {
    const bool is_cgroup = errno == EPERM;
    out.error("device-node", {}, "{}, {}, cannot be opened by this user", path, purpose)
        .file(path)
        .help(is_cgroup ? "a cgroup denies it: this shell is in a container or a confined session"
                        : "give it mode 0666, or join its group; NVreg_DeviceFileMode sets the mode");
  }
}

std::string node_of(const Machine& machine, const Gpu& card) { return machine.root + card.device_file(); }

bool is_kept_for_jobs(const Machine& machine, const Gpu& card) {
  return machine.is_for_jobs_only && card.minor && ::access(node_of(machine, card).c_str(), R_OK | W_OK) != 0 &&
         errno == EPERM;
}

void examine_login_guard(const Machine& machine, Findings& out) {
  const auto is_open = [&](const Gpu& card) {
    return card.minor && ::access(node_of(machine, card).c_str(), R_OK | W_OK) == 0;
  };
  if (std::ranges::any_of(machine.cards, [&](const Gpu& card) { return is_kept_for_jobs(machine, card); })) {
    out.note("cards-for-jobs-only", {},
             "on this host only berth's jobs can open the cards, so `python train.py` and `nvidia-smi` find none here")
        .help(
            "run it as `berth run --gpus 1 -- python train.py`, or open a shell with `berth shell --gpus 1`; "
            "`berth gpus` and `berth top` show the cards");
  } else if (machine.is_for_jobs_only && ::getuid() >= isolate::kFirstOrdinaryUser &&
             std::ranges::any_of(machine.cards, is_open)) {
    out.warn("cards-for-jobs-only", {}, "berth.toml has cards_for_jobs_only, but this process can open the cards")
        .help(
            "it holds only for logins under systemd, and while the daemon runs; `berth status` says if it is not in "
            "force");
  }
}

void examine_card(const Machine& machine, const Gpu& card, Findings& out) {
  const std::string device = "/sys/bus/pci/devices/" + card.pci;
  if (card.health == GpuHealth::kNoDriver) {
    const std::string holder = sys::name_of(sys::canonical_path(machine.root + device + "/driver").value_or("driver"));
    std::string help =
        is_loaded(machine.root, "nvidia")
            ? "`dmesg | grep NVRM` says why; the driver may be too new or too old for the card"
            : "install NVIDIA's driver for this kernel, and `modprobe nvidia`; with Secure Boot it must be signed";
    if (holder != "driver")
      help = fmt::format("take it from {}, unless it is meant for a virtual machine or a display", holder);
    out.add(holder == "vfio-pci" ? Severity::kNote : Severity::kError, "card-without-driver", {}, "the card at {} {}",
            card.pci, holder == "driver" ? "has no driver" : "is held by " + holder)
        .file(device)
        .help(help);
  } else if (card.health == GpuHealth::kLost || card.health == GpuHealth::kUnresponsive) {
    out.error("card-not-answering", {}, "the card at {} is {}", card.pci, to_string(card.health))
        .file(device)
        .help("`dmesg | grep Xid` says why; reset it with `nvidia-smi -r`, or reboot");
  } else if (card.minor && card.health != GpuHealth::kExcluded && !is_kept_for_jobs(machine, card)) {
    examine_node(machine, fmt::format("/dev/nvidia{}", *card.minor), "the card at " + card.pci, Severity::kError, out);
  }
}

void examine_nvml(const Machine& machine, Findings& out) {
  constexpr int kVersionMismatch = 18;
  const gpu::NvmlReport& nvml = machine.nvml;
  const bool has_driver =
      std::ranges::any_of(machine.cards, [](const Gpu& card) { return card.health != GpuHealth::kNoDriver; });
  if (nvml.problem_code == kVersionMismatch) {
    out.error("driver-mismatch", {},
              "NVIDIA's library is not of the loaded kernel module's version, so no CUDA program starts")
        .file("/proc/driver/nvidia/version")
        .help("reboot, or unload and load the nvidia modules");
  } else if (has_driver && !nvml.problem.empty()) {
    out.warn("driver-mismatch", {}, "NVML does not work: {}", nvml.problem)
        .help("see whether `nvidia-smi` does, and read `dmesg | grep NVRM`");
  } else if (has_driver && !nvml.installed) {
    out.note("driver-mismatch", {},
             "libnvidia-ml.so.1 is not installed, so its version, persistence mode and process lists were not examined")
        .help("install the package that has nvidia-smi");
  }
  if (!nvml.without_process_list.empty()) {
    out.warn("no-process-list", {}, "the driver cannot list the processes of {}", join(nvml.without_process_list, ", "))
        .help("judge these cards by the queue's own record, as berth does, and not by nvidia-smi");
  }
  if (!nvml.without_persistence.empty()) {
    out.warn("persistence-off", {}, "persistence mode is off for {}", join(nvml.without_persistence, ", "))
        .help("run `systemctl enable --now nvidia-persistenced`, or `nvidia-smi -pm 1`");
  }
}

}  // namespace

void examine_driver(const Machine& machine, Findings& out) {
  examine_login_guard(machine, out);
  if (machine.cards.empty() && machine.nvml.problem.empty()) return;
  examine_nouveau(machine.root, out);
  for (const Gpu& card : machine.cards) examine_card(machine, card, out);
  if (std::ranges::any_of(machine.cards, [](const Gpu& card) { return card.minor.has_value(); })) {
    examine_node(machine, "/dev/nvidiactl", "which every program needs", Severity::kError, out);
    // The first CUDA program makes it, where nvidia-modprobe is installed.
    examine_node(machine, "/dev/nvidia-uvm", "which CUDA needs",
                 check::warning_if(!sys::exists(machine.root + "/usr/bin/nvidia-modprobe")), out);
  }
  examine_nvml(machine, out);
}

}  // namespace berth::doctor
