#include "cli/main.h"

#include <algorithm>
#include <array>

#include "base/version.h"
#include "cli/verb.h"
#include "gpu/probe.h"
#include "gpu/xid_listener.h"
#include "queue/client/attached.h"
#include "queue/daemon/serve.h"
#include "queue/order.h"
#include "queue/supervisor/supervisor.h"
#include "sys/files.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

struct Entry {
  std::string_view name;
  std::string_view summary;
  Verb (*make)();
};

constexpr std::array kVerbs = {
    Entry{"run", "Run a command on GPUs when its turn comes, and exit as it does", run_verb},
    Entry{"submit", "Queue a script or a command, and print its job id", submit_verb},
    Entry{"shell", "Open an interactive shell that holds GPUs", shell_verb},
    Entry{"queue", "Show the jobs that are running or waiting", queue_verb},
    Entry{"logs", "Print a job's output", logs_verb},
    Entry{"wait", "Wait for jobs to end", wait_verb},
    Entry{"cancel", "Cancel jobs", cancel_verb},
    Entry{"hold", "Keep waiting jobs from starting", hold_verb},
    Entry{"release", "Let held jobs start", release_verb},
    Entry{"gpus", "Show each card under all its numberings, with its state and holder", gpus_verb},
    Entry{"history", "Show which job had which physical card", history_verb},
    Entry{"history export", "Write records, one JSON object a line", history_export_verb},
    Entry{"history import", "Read exported records, slurmd's logs or the kernel's", history_import_verb},
    Entry{"history sync", "Forward this node's records, and complete them from the engine", history_sync_verb},
    Entry{"history prune", "Delete old records", history_prune_verb},
    Entry{"suspects", "Name the cards on which jobs fail more than elsewhere", suspects_verb},
    Entry{"drain", "Take cards out of service", drain_verb},
    Entry{"resume", "Put cards back into service", resume_verb},
    Entry{"top", "Show the cards, their load and the queue, live", top_verb},
    Entry{"report", "Write history as one HTML page", report_verb},
    Entry{"metrics", "Print this host's cards and their jobs for Prometheus", metrics_verb},
    Entry{"check", "Find GPU faults in configurations, job scripts and logs", check_verb},
    Entry{"why", "Say why a job waits or failed, or why a request cannot run", why_verb},
    Entry{"doctor", "Find faults of this host or, inside a job, of its view of its GPUs", doctor_verb},
    Entry{"status", "Show the queue's daemon, and what it enforces", status_verb},
    Entry{"serve", "Run the queue's daemon in the foreground", serve_verb},
    Entry{"stop", "Stop the queue's daemon, and leave jobs running", stop_verb},
    Entry{"setup", "Write the files for a shared service, a cluster or a client", setup_verb},
    Entry{"slurm", "Run one of Slurm's commands on this machine's own queue", slurm_verb},
    Entry{"hook", "Do berth's part in a cluster's job; the engine runs this", hook_verb},
};

std::string overview() {
  std::string text =
      "berth gives each job the right GPUs, confines it to them, and remembers which cards it had.\n\n"
      "usage: berth COMMAND [OPTIONS]\n\n";
  for (const Entry& entry : kVerbs) text += fmt::format("  {:15} {}\n", entry.name, entry.summary);
  return text + "\nTry `berth run --gpus 1 -- nvidia-smi`. `berth COMMAND --help` says more.\n";
}

// Removes the verb's one or two words from the arguments.
Result<const Entry*> take_verb(Strings& arguments) {
  for (std::size_t count = std::min<std::size_t>(2, arguments.size()); count > 0; --count) {
    const auto end = arguments.begin() + static_cast<std::ptrdiff_t>(count);
    const auto* const found = std::ranges::find(kVerbs, join({arguments.begin(), end}, " "), &Entry::name);
    if (found == kVerbs.end()) continue;
    arguments.erase(arguments.begin(), end);
    return found;
  }
  std::vector<std::string_view> names;
  names.reserve(kVerbs.size());
  for (const Entry& entry : kVerbs) names.push_back(entry.name);
  const auto guess = closest(arguments.front(), names);
  return bad_input("unknown command {}", quote(arguments.front()))
      .help(guess ? fmt::format("did you mean `berth {}`?", *guess) : "`berth --help` lists the commands");
}

Result<int> run_verb_with(const Entry& entry, const Verb& verb, Strings words) {
  const Options options = verb.options + Options{{"help", 'h', "", "show this text"}};
  Result<Arguments> arguments = parse_arguments(options, std::move(words), verb.operands);
  if (arguments && arguments->has("help")) {
    return print(fmt::format("{}.\n\nusage: berth {} {}\n\n{}\n{}", entry.summary, entry.name, verb.usage,
                             describe_options(options), verb.details));
  }
  if (arguments && arguments->operands.size() > verb.most_operands) {
    arguments = bad_input("unexpected argument {}", quote(arguments->operands[verb.most_operands]));
  }
  Result<int> code = arguments ? verb.run(*arguments) : Failure(arguments.error());
  if (!code && !arguments && code.error().help.empty())
    code.error().help = fmt::format("see `berth {} --help`", entry.name);
  return code;
}

int exit_code(const Result<int>& result, bool exits_as_command) {
  if (result) return *result;
  sys::tell(result.error());
  if (exits_as_command) return queue::kNotRunExitCode;
  return result.error().blame == Blame::kInput ? 2 : 1;
}

// The processes that berth starts from its own program. Nothing for any other command line.
std::optional<Result<>> run_helper(const Strings& arguments) {
  if (arguments.size() == 2 && arguments[0] == queue::kSupervisorVerb)
    return queue::supervise(queue::Home(arguments[1]));
  if (arguments.size() == 2 && arguments[0] == queue::kDaemonVerb)
    return queue::serve_in_background(queue::Home(arguments[1]));
  if (!arguments.empty() && arguments[0] == gpu::kListenerVerb) {
    sys::set_process_name("berth-events");
    gpu::write_xid_events(sys::kLinkFd, {arguments.begin() + 1, arguments.end()});
    return Result<>();
  }
  if (arguments.size() != 1 || arguments[0] != gpu::kProbeVerb) return std::nullopt;
  sys::set_process_name("berth-probe");
  gpu::write_nvml_report(sys::kLinkFd);
  return Result<>();
}

}  // namespace

int main(Strings arguments) {
  sys::fill_standard_descriptors();
  if (const std::optional<Result<>> helped = run_helper(arguments))
    return exit_code(helped->map([] { return 0; }), false);
  if (arguments.empty()) {
    static_cast<void>(sys::write_all(STDERR_FILENO, overview(), "standard error"));
    return 2;
  }
  if (arguments[0] == "--version" || arguments[0] == "version")
    return exit_code(print(fmt::format("berth {}\n", version())), false);
  if (arguments[0] == "--help" || arguments[0] == "-h" || arguments[0] == "help") {
    if (arguments.size() == 1) return exit_code(print(overview()), false);
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const Result<const Entry*> entry = take_verb(arguments);
  if (!entry) return exit_code(Failure(entry.error()), false);
  const Verb verb = (*entry)->make();
  return exit_code(run_verb_with(**entry, verb, std::move(arguments)), verb.exits_as_command);
}

}  // namespace berth::cli
