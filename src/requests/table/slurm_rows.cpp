#include <array>
#include <optional>

#include "base/host_list.h"
#include "requests/table/rows.h"

namespace berth::requests {
namespace {

// Keeps the value as text, for a translation to read.
Result<> keep_value(const GivenOption& option, RequestDraft& draft) {
  draft.request.passed_on.push_back(fmt::format("--{}={}", option.name, option.value));
  return {};
}

// The last value that keep_value() kept for the option, if it kept any.
std::optional<std::string> kept_value(const Request& request, std::string_view flag) {
  std::optional<std::string> last;
  for (const std::string& kept : request.passed_on) {
    if (const auto [name, value] = cut(kept, '='); name == flag) last = value;
  }
  return last;
}

Result<Strings> partition_for_qsub(const Request& request) {
  const std::optional<std::string> queue = kept_value(request, "--partition");
  if (!queue) return Strings();
  return Strings{"-q", *queue};
}

Result<Strings> account_for_qsub(const Request& request) {
  const std::optional<std::string> account = kept_value(request, "--account");
  if (!account) return Strings();
  return Strings{"-A", *account};
}

Result<Strings> node_list_for_qsub(const Request& request) {
  const std::optional<std::string> list = kept_value(request, "--nodelist");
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

// Only berth's Slurm commands take the option. It concerns sockets, accounting or Slurm's own daemons, and leaves what
// runs as it is.
constexpr OptionRow harmless_row(std::string_view name, Commands taken_by = kSlurmCommands) {
  return {.option = {name},
          .taken_by = taken_by,
          .local = without_effect(),
          .sbatch = not_offered(),
          .qsub = not_offered()};
}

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
    cluster_row({"mail-type", 0, "LIST"}),
    cluster_row({"mail-user", 0, "ADDRESS"}),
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
    unsupported_row({"wrap", 0, "COMMAND"}, kAllButSrun, /*left_to=*/{Command::kSbatch}),
    unsupported_row({"wait", 'W'}, kEveryCommand, /*left_to=*/{Command::kSbatch}),
    unsupported_row({"gpu-bind", 0, "KIND"}, kEveryCommand, /*left_to=*/kSlurmCommands),
    unsupported_row({"gpu-freq", 0, "LIST"}, kEveryCommand),
    unsupported_row({"gpus-per-socket", 0, "N"}, kEveryCommand),
    unsupported_row({"export-file", 0, "FILE"}, kAllButSrun),
    unsupported_row({"get-user-env", 0, "[MODE]"}, kAllButSrun, /*left_to=*/kSbatchAndSalloc),
    unsupported_row({"container", 0, "PATH"}, kEveryCommand),

    OptionRow{.option = {"pty", 0, "", "give the command a terminal of its own"},
              .taken_by = {Command::kRun, Command::kSrun},
              .local = done_by_berth(),
              .sbatch = translated_by_engine("srun's --pty, if standard input is a terminal"),
              .qsub = translated_by_engine("qrsh's -pty, if standard input is a terminal")},

    command_row("overcommit", kSlurmCommands),
    command_row("quiet", kSlurmCommands),
    command_row("test-only", {Command::kSbatch}),
    command_row("exact", {Command::kSrun}),
    command_row("interactive", {Command::kSrun}),
    command_row("jobid", {Command::kSrun}),
    command_row("kill-on-bad-exit", {Command::kSrun}),
    command_row("label", {Command::kSrun}),
    command_row("mpi", {Command::kSrun}),
    command_row("overlap", {Command::kSrun}),

    harmless_row("acctg-freq"),
    harmless_row("cluster"),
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
    harmless_row("cpu-bind", {Command::kSrun}),
    harmless_row("cpu_bind", {Command::kSrun}),
    harmless_row("disable-status", {Command::kSrun}),
    harmless_row("msg-timeout", {Command::kSrun}),
    harmless_row("preserve-env", {Command::kSrun}),
    harmless_row("quit-on-interrupt", {Command::kSrun}),
    harmless_row("slurmd-debug", {Command::kSrun}),
    harmless_row("unbuffered", {Command::kSrun}),
    harmless_row("whole", {Command::kSrun}),
};

}  // namespace

std::span<const OptionRow> slurm_rows() { return kSlurmRows; }

}  // namespace berth::requests
