#include "cli/setup.h"

#include <cerrno>
#include <map>

#include "check/engine_releases.h"
#include "cli/verb.h"
#include "compat/commands.h"
#include "engines/setup.h"
#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

const std::map<std::string, std::string_view>& options_of_targets() {
  static const std::map<std::string, std::string_view> targets = {{"service", ""},
                                                                  {"slurm", "cards"},
                                                                  {"sge", "host resource per"},
                                                                  {"slurm-commands", ""},
                                                                  {"cryosparc", "engine name worker cache"}};
  return targets;
}

// A file that somebody has edited is not replaced in silence.
Result<> write_files(const std::vector<engines::SetupFile>& files, const std::string& folder, bool force) {
  for (const engines::SetupFile& file : files) {
    const std::string path = sys::resolve_path(folder, file.name);
    if (!force && sys::exists(path) && sys::read_file(path).value_or("") != file.text) {
      return fail("{} is there already, and differs", path).help("use another folder, or --force to replace it");
    }
  }
  TRY(sys::make_folders(folder, 0755));
  for (const engines::SetupFile& file : files)
    TRY(sys::replace_file(sys::resolve_path(folder, file.name), file.text, file.is_program ? 0755 : 0644));
  return {};
}

Result<engines::Setup> prepare(Arguments arguments, const std::string& folder) {
  const std::string target = arguments.operands[0];
  const std::string_view own_options = options_of_targets().at(target);
  for (const GivenOption& option : arguments.options) {
    if (!is_among(option.name, "out force") && !is_among(option.name, own_options))
      return bad_input("{} takes no --{}", target, option.name);
  }
  // So that "--cards *.json" and "--host a:4 b:4" work.
  const std::string_view implied = target == "sge" ? "host" : "cards";
  if (arguments.operands.size() > 1 && !is_among(implied, own_options)) return bad_input("{} takes no files", target);
  for (std::size_t i = 1; i < arguments.operands.size(); ++i)
    arguments.options.push_back({.name = implied, .value = arguments.operands[i]});
  if (target == "service") return engines::service_setup(folder);
  if (target == "slurm-commands") return engines::slurm_commands_setup(folder, compat::kCommands);
  if (target == "cryosparc") {
    const auto given = [&](std::string_view name) { return arguments.last(name).value_or(""); };
    const std::string engine = TRY(engines::engine_of_host(given("engine")));
    return engines::cryosparc_setup(folder, {.engine = engine,
                                             .name = arguments.last("name").value_or("berth"),
                                             .worker = given("worker"),
                                             .cache = given("cache")});
  }
  if (target == "sge") return engines::sge_setup(folder, TRY(engines::read_wanted(arguments)));
  return engines::slurm_setup(folder, TRY(cards_named_by(arguments)));
}

Result<int> setup(const Arguments& arguments) {
  if (arguments.operands.empty() || !options_of_targets().contains(arguments.operands[0])) {
    return (arguments.operands.empty() ? bad_input("say what to set up")
                                       : bad_input("berth cannot set up {}", quote(arguments.operands[0])))
        .help(fmt::format("one of {}; `berth setup --help` says what each is", join(setup_targets(), ", ")));
  }
  const std::string out = arguments.last("out").value_or("");
  if (out.empty())
    return bad_input("--out must name a folder for the files")
        .help(fmt::format("for example: berth setup {0} --out berth-{0}", arguments.operands[0]));
  const std::string folder = TRY(sys::canonical_path(out));
  const engines::Setup prepared = TRY(prepare(arguments, folder));
  Result<> written = write_files(prepared.files, folder, arguments.has("force"));
  if (!written && written.error().code == EACCES) written.error().help = "run this as root, or name another folder";
  TRY(written);
  for (const std::string& warning : prepared.warnings) sys::tell(warning);
  if (const std::optional<Error> warning = check::installed_release_warning(arguments.operands[0])) sys::tell(*warning);
  return print(prepared.next_steps);
}

}  // namespace

Strings setup_targets() {
  Strings targets;
  for (const auto& [target, options] : options_of_targets()) targets.push_back(target);
  return targets;
}

Verb setup_verb() {
  return {
      .usage = "TARGET --out DIR [OPTIONS]",
      .details = R"(It writes into DIR, changes nothing else, and prints the next steps.

  service          systemd units for a queue that every user shares. It runs as root, so it can confine jobs.
  slurm            hooks that record each job's cards, and gres.conf, node lines and cgroup.conf for this host's
                   cards or for those in the files. The hooks run from DIR, so choose where they will stay.
  sge              hooks that assign, confine and record cards on Grid Engine, and `apply`, which puts them into
                   the cell. They also run from DIR.
  slurm-commands   sbatch, srun, squeue and the rest, served by this machine's own queue.
  cryosparc        a lane for this host's engine.

  sudo berth setup slurm --out /etc/slurm/berth --cards n1.json n2.json
  sudo SGE_ROOT=$SGE_ROOT berth setup sge --out $SGE_ROOT/berth --host 'gpu[1-4]:8'
  berth setup cryosparc --out lane --worker /opt/cryosparc/cryosparc_worker/bin/cryosparcw
)",
      .options = {{"out", 0, "DIR", "the folder to write into"},
                  {"host", 0, "NAME:GPUS", "sge: an execution host and its number of cards"},
                  {"resource", 0, "NAME", "sge: the complex that counts GPUs (default the cell's own, or else gpu)"},
                  {"per", 0, "UNIT", "sge: count a new complex per job (the default) or per slot"},
                  {"cards", 0, "FILE", "slurm: a node's `berth gpus --engine local --json`"},
                  {"engine", 0, "ENGINE",
                   "cryosparc: local, slurm or sge (default the one that this host is configured for)"},
                  {"name", 0, "NAME", "cryosparc: the lane's name (default berth)"},
                  {"worker", 0, "FILE", "cryosparc: the path of cryosparcw"},
                  {"cache", 0, "DIR", "cryosparc: a folder on a fast local disk, for particles"},
                  {"force", 0, "", "replace files that differ"}},
      .run = setup};
}

}  // namespace berth::cli
