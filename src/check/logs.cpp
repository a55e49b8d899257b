#include <array>
#include <cstring>
#include <set>

#include "check/site_rules.h"

namespace berth::check {
namespace {

constexpr Chapter kLogChapter = R"rules(
# Errors in logs
== log-bad-device
The program asked for a card that it cannot see, or found none. The cause is nearly always in the job's script or its
request, and `berth doctor` inside the job shows it.
-- job.log
-RuntimeError: CUDA error: invalid device ordinal
== log-out-of-gpu-memory
The card's own memory ran out. `--mem` does not change that.
-- job.log
-torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB
== log-driver
The driver is missing, too old for the program, or not the one that its library belongs to.
-- job.log
-Failed to initialize NVML: Driver/library version mismatch
== log-hardware
The card itself may be at fault. `berth history JOB` names it.
-- job.log
-NVRM: Xid (PCI:0000:5d:00): 79, pid=0, GPU has fallen off the bus.
== log-program
A kernel of the program failed. That is the program's fault, unless it happens on only one card.
-- job.log
-RuntimeError: CUDA error: an illegal memory access was encountered
== log-workers
The workers did not find each other, or lost one of their number.
-- job.log
-ncclInvalidUsage: Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 7000
== log-engine
Slurm or Grid Engine refused, delayed or ended the job, or complains of its own configuration.
-- job.log
-srun: Job 12 step creation temporarily disabled, retrying (Requested nodes are busy)
)rules";

struct Symptom {
  std::string_view rule;
  std::string_view signs;  // In lower case, with | between them.
  std::string_view cause;
  std::string_view help;
};

// Where two match one line, the earlier speaks.
constexpr std::array kSymptoms = {
    Symptom{"log-bad-device",
            "invalid device ordinal|cuda_error_invalid_device|hiperrorinvaliddevice|invalid device id",
            "the program opened a device number beyond those that it sees",
            "see whether the script sets CUDA_VISIBLE_DEVICES or binds tasks to GPUs; `berth doctor` in the job names "
            "the ordinal"},
    Symptom{
        "log-bad-device",
        "no cuda-capable device|no cuda gpus are available|cuda_error_no_device|no devices were found|no hip gpus are "
        "available|hiperrornodevice|torch.cuda.is_available() is false|no supported gpu backend found|no gpus found",
        "the job sees no GPU",
        "see that it asks for one, that nothing overwrites CUDA_VISIBLE_DEVICES, and that a container has --nv"},
    Symptom{"log-bad-device", "busy or unavailable|cuda_error_device_unavailable",
            "another process holds the card in exclusive mode",
            "see whether two ranks, or two jobs, use the same card"},
    Symptom{
        "log-out-of-gpu-memory",
        "cuda out of memory|cuda error: out of memory|cuda_error_out_of_memory|cudaerrormemoryallocation|hip out of "
        "memory|cumemalloc failed|oom when allocating|cublas_status_alloc_failed|resource_exhausted: out of memory",
        "the card's memory ran out",
        "use smaller batches or a larger card; if the program had little of it, another job or rank is on the same "
        "card"},
    Symptom{"log-driver",
            "driver/library version mismatch|nvrm: api mismatch|unsupported display driver / cuda driver "
            "combination|forward compatibility was attempted",
            "the driver's library is not of the same version as its kernel module",
            "after an upgrade, reboot the node; in a container, leave libcuda out of the image"},
    Symptom{"log-driver", "driver version is insufficient|driver on your system is too old|unsupported toolchain",
            "the driver is older than the program's CUDA, or the node has none",
            "use an older CUDA build, and see that the job runs on a GPU node"},
    Symptom{"log-driver",
            "no kernel image is available|invalid device function|is not compatible with the current pytorch",
            "the program was not built for this model of card", "rebuild it for this card, or ask for another type"},
    Symptom{"log-driver",
            "communicate with the nvidia driver|found no nvidia driver|libcuda.so.1: cannot open|nvidia-smi: command "
            "not found|nvidia probe routine was not called|nouveau kernel driver is currently in use",
            "NVIDIA's driver is not there",
            "see that the job runs on a GPU node, and a container has --nv; then run `berth doctor` on the node"},
    Symptom{"log-driver", "failed to initialize nvml|cuda unknown error|cuda_error_unknown|system not yet initialized",
            "the driver's shared device nodes or its fabric manager are not ready",
            "run `berth doctor` on the node and in the job"},
    Symptom{"log-hardware",
            "fallen off the bus|gpu is lost|unable to determine the device handle|uncorrectable ecc|uncorrectable "
            "nvlink|double bit ecc|rminitadapter failed",
            "a card failed", "`berth history JOB` names it; take it out of service, and reset or reboot"},
    Symptom{"log-hardware", "nvrm: xid", "the driver logged a fault of a card or of its program",
            "13, 31, 43 and 45 are usually the program's; 48, 63, 64, 74, 79, 94 and 95 are the card's"},
    Symptom{"log-program",
            "illegal memory access|device-side assert|unspecified launch "
            "failure|cuda_error_illegal_address|cuda_error_launch_failed",
            "a kernel of the program failed",
            "run it again with CUDA_LAUNCH_BLOCKING=1; if it fails on only one card, suspect that"},
    Symptom{"log-workers", "duplicate gpu detected", "two ranks chose the same card",
            "start one worker for each GPU, and choose the device by local rank"},
    Symptom{"log-workers", "address already in use", "the rendezvous port is taken",
            "start one launcher on each node, and derive the port from the job's id"},
    Symptom{"log-workers",
            "client socket has timed out|client socket has failed to "
            "connect|rendezvoustimeouterror|rendezvousconnectionerror|waiting for clients|timed out initializing "
            "process group|master_addr expected, but not set",
            "the workers did not all arrive",
            "check the address, the number of nodes and each node's rank; `berth check` on the script does"},
    Symptom{"log-workers", "collective operation timeout", "a rank never reached a collective operation",
            "look for the first rank that failed or fell behind"},
    Symptom{
        "log-workers",
        "ncclsystemerror|ncclinternalerror|ncclunhandledcudaerror|ncclremoteerror|unhandled system error|unhandled "
        "cuda error|no socket interface found",
        "NCCL could not reach a peer",
        "run with NCCL_DEBUG=INFO; check NCCL_SOCKET_IFNAME, /dev/shm, and that tasks are not bound to one GPU each"},
    Symptom{
        "log-engine",
        "requested node configuration is not available|no suitable queues|memory specification can not be satisfied",
        "no node of the partition or queue has all that the job asks for",
        "`berth why SCRIPT --site FOLDER` says what each lacks"},
    Symptom{"log-engine", "invalid generic resource|invalid trackable resource|unknown resource \"",
            "the engine does not know this resource, or the step asks for more than its job has",
            "check the name and type, and that GresTypes or the complex lists it"},
    Symptom{"log-engine", "unsupported by configured selecttype", "--gpus and its relatives need select/cons_tres",
            "write --gres=gpu:N"},
    Symptom{"log-engine", "step creation temporarily disabled|step creation still disabled",
            "another step, perhaps salloc's own shell, holds what this one needs",
            "add --overlap, or give each step its share; a site sets LaunchParameters=use_interactive_step"},
    Symptom{"log-engine", "more processors requested than permitted|not enough slots available",
            "the step starts more tasks than the job has room for", "ask for as many tasks as are started"},
    Symptom{"log-engine",
            "count reported lower than configured|count too low|more configured than expected|ignoring file-less "
            "gpu|duplicate device file name|can't stat gres.conf|invalid gres",
            "slurm.conf, gres.conf and the node's cards disagree", "run `berth check` and `berth doctor` on the node"},
    Symptom{"log-engine", "configured to autodetect nvml functionality|configured with nvml functionality, but",
            "this Slurm cannot use NVML", "list the cards with File= in gres.conf, or install a build with the plugin"},
    Symptom{"log-engine", "oom-kill event|oom_kill event|exceeded job memory limit|out of memory: killed process",
            "the job used more of the host's memory than it asked for", "raise --mem; this is not the card's memory"},
    Symptom{"log-engine", "due to time limit", "the job reached its time limit", "raise --time, or save checkpoints"},
    Symptom{"log-engine", "due to node failure|prolog failed", "the node failed under the job",
            "read slurmd's log there"},
    Symptom{"log-engine", "missing value for resource", "a resource was requested without a value",
            "see whether a gateway's script prints -l gpu= for jobs without GPUs"},
    Symptom{"log-engine", "contains dos line breaks", "the script has DOS line breaks", "convert it with `dos2unix`"},
};

void check_logs(const Site& site, Findings& out) {
  for (const Source* const source : site.files_of(FileKind::kLog)) find_symptoms(*source, out);
}

}  // namespace

void find_symptoms(const Source& log, Findings& out) {
  const std::string text = lower(log.text);
  std::set<std::size_t> lines;
  for (const Symptom& symptom : kSymptoms) {
    std::string_view first = std::string_view(text).substr(text.size());
    for (const std::string_view sign : split(symptom.signs, '|')) {
      const void* const found =
          ::memmem(text.data(), static_cast<std::size_t>(first.data() - text.data()), sign.data(), sign.size());
      if (found != nullptr) first = {static_cast<const char*>(found), sign.size()};
    }
    const auto begin = static_cast<std::uint32_t>(first.data() - text.data());
    if (first.empty() || !lines.insert(log.line_of(begin)).second) continue;
    out.error(symptom.rule, {.source = &log, .begin = begin, .end = begin + static_cast<std::uint32_t>(first.size())},
              "{}", symptom.cause)
        .help(std::string(symptom.help));
  }
}

SiteRules log_rules() { return {.chapter = kLogChapter, .check = check_logs}; }

}  // namespace berth::check
