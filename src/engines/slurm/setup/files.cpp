#include "sys/files.h"

#include <map>
#include <set>

#include "base/host_list.h"
#include "engines/slurm/setup/files.h"
#include "engines/slurm/setup/hook_files.h"
#include "setup/blahp.h"
#include "setup/history.h"
#include "setup/paths.h"
#include "sys/environment.h"
#include "sys/spawn.h"

namespace berth::engines::slurm {
namespace {

using setup::Setup;
using setup::shell_word;

constexpr std::string_view kBlahpDirectives = R"(    printf '#SBATCH --gres=gpu:%s%s\n' "${model:+$model:}" "$count")";

constexpr std::string_view kClusterSettings = R"(GresTypes=gpu
SelectType=select/cons_tres
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
# salloc's shell then sees the job's GPUs and holds none, so each srun inside it gets them too.
LaunchParameters=use_interactive_step
)";

constexpr std::string_view kDeclaringSteps =
    R"(4. If Slurm does not have these GPUs yet, or has them wrong, copy gres.conf and cgroup.conf beside slurm.conf.
   Delete slurm.conf's own lines for the nodes and keys in nodes.conf, or slurmctld will not start, and add:
     Include {}/nodes.conf
   Then run `berth check`, and restart slurmctld and each slurmd.
)";

constexpr std::string_view kWithoutCards = R"(
This host has no GPU. For gres.conf and the node lines, give --cards each node's `berth gpus --engine local --json`.
)";

// "a100" for "NVIDIA A100-SXM4-40GB", or "a100_sxm4_40gb" if it is to be whole.
std::string type_of(std::string model, bool whole) {
  std::ranges::replace_if(model, [](char c) { return !is_name_character(c); }, ' ');
  Strings parts;
  for (const std::string_view word : words(model)) {
    if (!is_among(lower(word), "nvidia tesla geforce quadro")) parts.push_back(lower(word));
    if (!whole && word.find_first_of("0123456789") != std::string_view::npos) break;
  }
  return parts.empty() ? "unknown" : join(parts, "_");
}

// Hosts that would get the same line share it.
std::string shared_lines(const std::vector<std::pair<std::string, Strings>>& lines_of_host) {
  std::map<Strings, Strings> hosts_with;
  for (const auto& [host, lines] : lines_of_host) hosts_with[lines].push_back(host);
  std::set<std::string> blocks;
  for (const auto& [lines, hosts] : hosts_with) {
    std::string block;
    for (const std::string& line : lines) block += fmt::format("NodeName={} {}\n", compress_host_list(hosts), line);
    blocks.insert(block);
  }
  return join({blocks.begin(), blocks.end()}, "");
}

using Hosts = std::map<std::string, std::map<std::uint32_t, const GpuStatus*>>;

Result<> sort_by_host(const std::vector<GpuStatus>& cards, Hosts& hosts, Setup& setup) {
  for (const GpuStatus& status : cards) {
    const Gpu& card = status.gpu;
    const auto is_plain = [](char c) { return is_name_character(c) || c == '-' || c == '.'; };
    if (card.host.empty() || !std::ranges::all_of(card.host, is_plain))
      return bad_input("{} is not a host's name", quote(card.host));
    if (card.slurm_index)
      return bad_input("--cards has Slurm's own list of {}, and not what the hardware says", card.host)
          .help("make each file on its node, with `berth gpus --engine local --json`");
    if (!card.minor || !card.usable() || card.make != Make::kNvidia || !card.parent.empty()) {
      setup.warnings.push_back(
          fmt::format("the card at {} of {} is not a whole NVIDIA card in working order, and is left out; Slurm will "
                      "not hide it from jobs",
                      card.pci, card.host));
    } else if (const GpuStatus* const other = std::exchange(hosts[card.host][*card.minor], &status);
               other != nullptr && other->gpu.uuid != card.uuid) {
      return bad_input("two cards are /dev/nvidia{} of {}", *card.minor, card.host);
    }
  }
  return {};
}

void add_nodes(const Hosts& hosts, const std::vector<GpuStatus>& cards, Setup& setup) {
  std::map<std::string, std::set<std::string>> models_of_type;
  for (const GpuStatus& status : cards) models_of_type[type_of(status.gpu.model, false)].insert(status.gpu.model);
  std::vector<std::pair<std::string, Strings>> node_lines;
  std::vector<std::pair<std::string, Strings>> gres_lines;
  for (const auto& [host, by_minor] : hosts) {
    // Both files have the types in one order, that of their first cards.
    std::vector<std::pair<std::string, Strings>> types;
    for (const auto& [minor, status] : by_minor) {
      const std::string type = type_of(status->gpu.model, models_of_type[type_of(status->gpu.model, false)].size() > 1);
      auto files = std::ranges::find(types, type, &decltype(types)::value_type::first);
      if (files == types.end()) files = types.insert(files, {type, {}});
      files->second.push_back(fmt::format("/dev/nvidia{}", minor));
    }
    Strings declared;
    Strings& records = gres_lines.emplace_back(host, Strings()).second;
    for (const auto& [type, files] : types) {
      declared.push_back(fmt::format("gpu:{}:{}", type, files.size()));
      // Without the flag, Slurm sets AMD's and Intel's variables too. Releases from 20.02 to 20.11 ignore it.
      records.push_back(fmt::format("Name=gpu Type={} File={} Flags=nvidia_gpu_env", type, compress_host_list(files)));
    }
    const GpuStatus& any = *by_minor.begin()->second;
    // A little is kept back, since a node that finds less than RealMemory is drained.
    const std::string size = any.host_cpus == 0 ? ""
                                                : fmt::format("CPUs={} RealMemory={} ", any.host_cpus,
                                                              any.host_memory / kGiB * 19 / 20 * 1024);
    if (size.empty())
      setup.warnings.push_back(
          fmt::format("the size of {} is not known; add what `slurmd -C` prints there to its line", host));
    const bool has_few_cpus = any.host_cpus > 0 && any.host_cpus < by_minor.size();
    if (has_few_cpus)
      setup.warnings.push_back(fmt::format("{} has fewer CPUs than GPUs, so one-GPU jobs cannot fill it", host));
    node_lines.push_back({host,
                          {fmt::format("{}Gres={}{}", size, join(declared, ","),
                                       has_few_cpus ? " # berth: ignore=unreachable-gpus" : "")}});
  }
  setup.files.push_back(
      {"nodes.conf",
       fmt::format("# Include this in slurm.conf, in place of its own lines for these keys and nodes.\n{}\n{}",
                   kClusterSettings, shared_lines(node_lines))});
  setup.files.push_back({"gres.conf", shared_lines(gres_lines)});
  std::string cgroup = "# A job can open only its own GPUs.\nConstrainDevices=yes\n";
  // Slurm's own guess fails where systemd has not mounted the hierarchies.
  if (sys::exists("/sys/fs/cgroup/devices"))
    cgroup += "# As on the host that wrote this. Remove it if the nodes have cgroup v2.\nCgroupPlugin=cgroup/v1\n";
  setup.files.push_back({"cgroup.conf", cgroup});
}

// systemd gives a service a PATH of its own, which lacks a Slurm that is installed under /opt or /cm.
Strings variables_for_sync(Setup& setup) {
  constexpr std::string_view kSystemdsPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  Strings variables;
  const Result<std::string> squeue = sys::find_program("squeue", sys::variable("PATH"), "/");
  if (!squeue) {
    setup.warnings.emplace_back(
        "squeue is not on the PATH, so berth-sync.service may not find it either; sudo shortens the PATH");
  } else if (const std::string folder = sys::parent_of(*squeue);
             std::ranges::count(split(kSystemdsPath, ':'), folder) == 0) {
    variables.push_back(fmt::format("PATH={}:{}", folder, kSystemdsPath));
  }
  for (const char* const name : {"SLURM_CONF", "SLURM_CONF_SERVER"}) {
    if (const std::string value = sys::variable(name); !value.empty())
      variables.push_back(fmt::format("{}={}", name, value));
  }
  std::erase_if(variables, [](const std::string& each) { return each.find_first_of("\"\\%\n") != std::string::npos; });
  for (std::string& variable : variables) variable = fmt::format("\"{}\"", variable);
  return variables;
}

Result<Setup> prepare_setup(const setup::Invocation& invocation) {
  const std::string& folder = invocation.folder;
  const std::vector<GpuStatus> cards = TRY(invocation.cards());
  const queue::Home home = TRY(setup::home_to_set_up());
  const std::string program = sys::own_program_path();
  if (shell_word(folder) != folder)
    return bad_input("slurm.conf cannot name the folder {}", quote(folder))
        .help("use one of letters, digits and /._-+ only");
  Setup setup{.can_be_repeated = true};
  const std::string links = add_hook_files(folder, home, setup);
  Hosts hosts;
  TRY(sort_by_host(cards, hosts, setup));
  // What --cards once gave for the whole cluster must not give way to this host's own cards.
  const bool keeps_nodes = !invocation.arguments.has("cards") && sys::exists(folder + "/nodes.conf");
  if (!hosts.empty() && !keeps_nodes) add_nodes(hosts, cards, setup);
  append(setup.files, TRY(setup::history_files(invocation, home, "slurm", variables_for_sync(setup))));
  setup.files.push_back(setup::blahp_file("slurm", kBlahpDirectives));
  setup.next_steps =
      fmt::format(R"(Wrote Slurm's hooks to {0}. Every node needs that folder, and {1}.

1. Add to slurm.conf, and then run `scontrol reconfigure`:
     Include {0}/hooks.conf
{3}2. For one history of the whole cluster, run history.sql in PostgreSQL, and run this again with --database.
3. On each node, and the first line also wherever people log in:
     install -D -m 644 {0}/berth.toml {2}
     install -m 644 {0}/berth-sync.* /etc/systemd/system/
     systemctl enable --now berth-sync.timer
)",
                  folder, program, shell_word(home.settings_file()),
                  links.empty() ? "" : "   On each node, put the hooks among the site's own scripts:\n" + links);
  setup.next_steps += hosts.empty() && !keeps_nodes ? std::string(kWithoutCards) : fmt::format(kDeclaringSteps, folder);
  setup::warn_if_replaceable(program, setup);
  return setup;
}

}  // namespace

setup::Target setup_target() {
  return {.name = "slurm",
          .summary =
              "hooks that record each job's cards, and gres.conf, node lines and cgroup.conf for this host's\n"
              "cards or for those in the files. The hooks run from DIR, so choose where they will stay.",
          .example = "sudo berth setup slurm --out /etc/slurm/berth --cards n1.json n2.json",
          .options = Options{{"cards", 0, "FILE", "slurm: a node's `berth gpus --engine local --json`"}} +
                     setup::database_options(),
          .option_for_operands = "cards",
          .prepare = prepare_setup};
}

}  // namespace berth::engines::slurm
