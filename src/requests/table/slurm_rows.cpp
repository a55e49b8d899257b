#include <array>
#include <optional>

#include "base/host_list.h"
#include "requests/amendment.h"
#include "requests/table/rows.h"

namespace berth::requests {
namespace {

// Keeps the value as text, for a translation to read.
Result<> keep_value(const GivenOption& option, RequestDraft& draft) {
  draft.request.passed_on.push_back(fmt::format("--{}={}", option.name, option.value));
  return {};
}

Result<Strings> partition_for_qsub(const Request& request) {
  const std::optional<std::string> queue = passed_on_value(request, "partition");
  if (!queue) return Strings();
  return Strings{"-q", *queue};
}

Result<Strings> account_for_qsub(const Request& request) {
  const std::optional<std::string> account = passed_on_value(request, "account");
  if (!account) return Strings();
  return Strings{"-A", *account};
}

Result<Strings> node_list_for_qsub(const Request& request) {
  const std::optional<std::string> list = passed_on_value(request, "nodelist");
  if (!list) return Strings();
  const Strings hosts = TRY(expand_host_list(*list));
  return Strings{"hostname=" + join(hosts, "|")};
}

// The option chooses among a cluster's nodes, accounts or services, and does not change what runs.
constexpr OptionRow cluster_row(Option option, Commands taken_by = kEveryCommand, OptionVariable variable = {}) {
  return {.option = option,
          .taken_by = taken_by,
          .variable = variable,
          .local = ignored_with_notice(),
          .sbatch = passed_on(),
          .qsub = ignored_with_notice()};
}

// The option would change what runs or when, and only Slurm can do that.
constexpr OptionRow unsupported_row(Option option, Commands taken_by, Commands left_to = kNoCommand) {
  return {.option = option,
          .taken_by = taken_by,
          .left_to = left_to,
          .local = unsupported(),
          .sbatch = passed_on(),
          .qsub = unsupported()};
}

// Only berth's Slurm commands take the option, and they act on it themselves.
constexpr OptionRow command_row(std::string_view name, Commands taken_by) {
  return {
      .option = {name}, .taken_by = taken_by, .local = done_by_berth(), .sbatch = not_offered(), .qsub = not_offered()};
}

// The option concerns sockets, accounting or Slurm's own daemons, and leaves what runs as it is.
constexpr OptionRow harmless_row(std::string_view name, Commands slurm_commands = kSlurmCommands) {
  OptionRow row = cluster_row({.name = name, .generation = 1}, slurm_commands + kBatchCommands);
  row.is_spelt_by_sbatch = true;
  return row;
}

// The same for an option that only berth's Slurm commands take.
constexpr OptionRow harmless_slurm_row(std::string_view name, Commands taken_by = {Command::kSrun}) {
  return {.option = {name},
          .taken_by = taken_by,
          .local = without_effect(),
          .sbatch = not_offered(),
          .qsub = not_offered()};
}

// The option says what the submitting command does, and so no engine hears of it.
constexpr OptionRow submitter_row(Option option, Commands slurm_commands) {
  const Commands all = slurm_commands + Commands{Command::kSubmit, Command::kWhy, Command::kDirective};
  return {.option = option,
          .taken_by = all,
          .left_to = all,
          .local = done_by_berth(),
          .sbatch = done_by_berth(),
          .qsub = done_by_berth()};
}

Result<> parse_gpu_binding(const GivenOption& option, RequestDraft& draft) {
  draft.request.gpu_binding = option.value;
  return {};
}

Result<> parse_overcommit(const GivenOption& /*option*/, RequestDraft& draft) {
  draft.request.overcommits = true;
  return {};
}

constexpr Commands kBatchSubmitters = {Command::kSbatch, Command::kSubmit, Command::kWhy};

constexpr std::array kSlurmRows = {
    OptionRow{.option = {"partition", 'p', "NAME"},
              .taken_by = kEveryCommand,
              .variable = {"PARTITION"},
              .parse = keep_value,
              .local = ignored_with_notice(),
              .sbatch = passed_on(),
              .qsub = translated(partition_for_qsub, Section::kPlacement)},
    OptionRow{.option = {"account", 'A', "NAME"},
              .taken_by = kEveryCommand,
              .variable = {"ACCOUNT"},
              .parse = keep_value,
              .local = ignored_with_notice(),
              .sbatch = passed_on(),
              .qsub = translated(account_for_qsub, Section::kPlacement)},
    cluster_row({"qos", 'q', "NAME"}, kEveryCommand, {"QOS"}),
    cluster_row({"constraint", 'C', "LIST"}),
    cluster_row({"clusters", 'M', "LIST"}),
    OptionRow{.option = {"nodelist", 'w', "LIST"},
              .taken_by = kEveryCommand,
              .parse = keep_value,
              .local = ignored_with_notice(),
              .sbatch = passed_on(),
              .qsub = translated(node_list_for_qsub, Section::kResourceList)},
    cluster_row({"exclude", 'x', "LIST"}),
    cluster_row({"reservation", 0, "NAME"}),
    cluster_row({"wckey", 0, "NAME"}),
    cluster_row({"comment", 0, "TEXT"}),
    cluster_row({"licenses", 'L', "LIST"}),
    cluster_row({"hint", 0, "HINT"}),
    cluster_row({"gres-flags", 0, "LIST"}),
    cluster_row({"distribution", 'm', "KIND"}),
    cluster_row({"tmp", 0, "SIZE"}),
    cluster_row({"threads-per-core", 0, "N"}),
    cluster_row({"time-min", 0, "TIME"}),
    cluster_row({"kill-on-invalid-dep", 0, "YES"}, kAllButSrun),
    cluster_row({"oversubscribe", 's'}),
    cluster_row({"parsable"}),
    cluster_row({"ntasks-per-core", 0, "N"}),

    unsupported_row({"deadline", 0, "TIME"}, kEveryCommand),
    unsupported_row({"wrap", 0, "COMMAND"}, kAllButSrun, /*left_to=*/kBatchSubmitters),
    unsupported_row({"wait", 'W'}, kEveryCommand, /*left_to=*/kBatchSubmitters + Commands{Command::kDirective}),
    OptionRow{.option = {"gpu-bind", 0, "KIND"},
              .taken_by = kEveryCommand,
              .left_to = kSlurmCommands,
              .parse = parse_gpu_binding,
              .local = done_by_berth(),
              .sbatch = passed_on(),
              .qsub = ignored_with_notice()},
    unsupported_row({"gpu-freq", 0, "LIST"}, kEveryCommand),
    unsupported_row({"gpus-per-socket", 0, "N"}, kEveryCommand),
    unsupported_row({"export-file", 0, "FILE"}, kAllButSrun),
    cluster_row({"get-user-env", 0, "[MODE]"}, kAllButSrun),
    unsupported_row({"container", 0, "PATH"}, kEveryCommand),

    OptionRow{.option = {"pty", 0, "", "give the command a terminal of its own"},
              .taken_by = {Command::kRun, Command::kSrun},
              .local = done_by_berth(),
              .sbatch = translated_by_engine("srun's --pty, if standard input is a terminal"),
              .qsub = translated_by_engine("qrsh's -pty, if standard input is a terminal")},

    OptionRow{.option = {.name = "overcommit", .letter = 'O', .generation = 1},
              .taken_by = kSlurmCommands + kBatchCommands,
              .parse = parse_overcommit,
              .local = done_by_berth(),
              .sbatch = passed_on(),
              .qsub = done_by_berth()},
    submitter_row({.name = "quiet", .letter = 'Q', .generation = 1}, kSlurmCommands),
    submitter_row({.name = "test-only", .generation = 1}, {Command::kSbatch}),
    command_row("exact", {Command::kSrun}),
    command_row("interactive", {Command::kSrun}),
    command_row("jobid", {Command::kSrun}),
    command_row("kill-on-bad-exit", {Command::kSrun}),
    command_row("label", {Command::kSrun}),
    command_row("mpi", {Command::kSrun}),
    command_row("overlap", {Command::kSrun}),

    harmless_row("acctg-freq"),
    // To berth's own commands, this is short for --clusters.
    harmless_slurm_row("cluster", kSlurmCommands),
    harmless_row("cluster-constraint"),
    harmless_row("contiguous"),
    harmless_row("cores-per-socket"),
    harmless_row("delay-boot"),
    harmless_row("extra"),
    harmless_row("mcs-label"),
    harmless_row("mem-bind"),
    harmless_row("mem_bind"),
    harmless_row("network"),
    harmless_row("no-kill"),
    harmless_row("ntasks-per-socket"),
    harmless_row("prefer"),
    harmless_row("profile"),
    harmless_row("sockets-per-node"),
    harmless_row("spread-job"),
    harmless_row("switches"),
    harmless_row("use-min-nodes"),
    harmless_row("verbose"),
    harmless_row("bell", kSbatchAndSalloc),
    harmless_row("ignore-pbs", kSbatchAndSalloc),
    harmless_row("no-bell", kSbatchAndSalloc),
    harmless_row("wait-all-nodes", kSbatchAndSalloc),
    harmless_slurm_row("cpu-bind"),
    harmless_slurm_row("cpu_bind"),
    harmless_slurm_row("disable-status"),
    harmless_slurm_row("msg-timeout"),
    harmless_slurm_row("preserve-env"),
    harmless_slurm_row("quit-on-interrupt"),
    harmless_slurm_row("slurmd-debug"),
    harmless_slurm_row("unbuffered"),
    harmless_slurm_row("whole"),
};

}  // namespace

std::span<const OptionRow> slurm_rows() { return kSlurmRows; }

}  // namespace berth::requests
