#include "cli/setup.h"

#include <algorithm>
#include <cerrno>

#include "cli/verb.h"
#include "compat/commands.h"
#include "engines/registry.h"
#include "setup/slurm_commands.h"
#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<setup::Setup> prepare_slurm_commands(const setup::Invocation& invocation) {
  return setup::slurm_commands_setup(invocation.folder, compat::kCommands);
}

Result<setup::Setup> prepare_cryosparc(const setup::Invocation& invocation) {
  const Arguments& arguments = invocation.arguments;
  const engines::EngineEntry* const engine = TRY(engines::engine_of_host(arguments.last("engine").value_or("")));
  const std::optional<std::string> time = arguments.last("time");
  const setup::LaneRequest request{
      .gpu_type = arguments.last("gpu-type").value_or(""),
      .time_limit = time ? TRY(in_context("--time", parse_time_limit(*time))) : std::nullopt};
  return setup::cryosparc_setup(invocation.folder, {.engine = engine->name,
                                                    .templates = engine->cryosparc_lane,
                                                    .name = arguments.last("name").value_or("berth"),
                                                    .worker = arguments.last("worker").value_or(""),
                                                    .cache = arguments.last("cache").value_or(""),
                                                    .request = request});
}

std::vector<setup::Target> engine_targets() {
  std::vector<setup::Target> targets;
  for (const engines::EngineEntry& entry : engines::registry()) targets.push_back(entry.setup_target);
  return targets;
}

// These targets serve programs that submit jobs, and belong to no one engine.
std::vector<setup::Target> client_targets() {
  static const std::string engine_help = fmt::format("cryosparc: {}", engine_option().help);
  return {{.name = "slurm-commands",
           .summary = "sbatch, srun, squeue and the rest, served by this machine's own queue.",
           .prepare = prepare_slurm_commands},
          {.name = "cryosparc",
           .summary = "a lane for this host's engine.",
           .example = "berth setup cryosparc --out lane --worker /opt/cryosparc/cryosparc_worker/bin/cryosparcw",
           .options = {{"engine", 0, "ENGINE", engine_help},
                       {"name", 0, "NAME", "cryosparc: the lane's name (default berth)"},
                       {"worker", 0, "FILE", "cryosparc: the path of cryosparcw"},
                       {"cache", 0, "DIR", "cryosparc: a folder on a fast local disk, for particles"},
                       {"gpu-type", 0, "TYPE", "cryosparc: the type of card for its jobs", 1},
                       {"time", 0, "TIME", "cryosparc: the time limit of its jobs", 1}},
           .prepare = prepare_cryosparc}};
}

std::vector<setup::Target> all_targets() {
  std::vector<setup::Target> targets = engine_targets();
  append(targets, client_targets());
  return targets;
}

Result<setup::Target> target_named_by(const Arguments& arguments) {
  const std::string help =
      fmt::format("one of {}; `berth setup --help` says what each is", join(setup_targets(), ", "));
  if (arguments.operands.empty()) return bad_input("say what to set up").help(help);
  for (setup::Target& target : all_targets()) {
    if (target.name == arguments.operands[0]) return std::move(target);
  }
  return bad_input("berth cannot set up {}", quote(arguments.operands[0])).help(help);
}

// Refuses what the target does not take, and turns the operands after the target's name into options.
Result<Arguments> arguments_for_target(const setup::Target& target, Arguments arguments) {
  for (const GivenOption& option : arguments.options) {
    if (!is_among(option.name, "out force") && std::ranges::count(target.options, option.name, &Option::name) == 0)
      return bad_input("{} takes no --{}", target.name, option.name);
  }
  if (arguments.operands.size() > 1 && target.option_for_operands.empty())
    return bad_input("{} takes no files", target.name);
  for (std::size_t i = 1; i < arguments.operands.size(); ++i)
    arguments.options.push_back({.name = target.option_for_operands, .value = arguments.operands[i]});
  return arguments;
}

void warn_of_unknown_release(const setup::Target& target) {
  for (const engines::EngineEntry& entry : engines::registry()) {
    if (entry.setup_target.name != target.name) continue;
    if (const std::optional<Error> warning = engines::release_warning_of(entry)) sys::tell(*warning);
  }
}

Result<int> set_up(const Arguments& arguments) {
  const setup::Target target = TRY(target_named_by(arguments));
  const std::string out = arguments.last("out").value_or("");
  if (out.empty())
    return bad_input("--out must name a folder for the files")
        .help(fmt::format("for example: berth setup {0} --out berth-{0}", target.name));
  const std::string folder = TRY(sys::canonical_path(out));
  const Arguments own = TRY(arguments_for_target(target, arguments));
  const setup::Invocation invocation{
      .arguments = own, .folder = folder, .cards = [&own] { return cards_named_by(own); }};
  setup::Setup prepared = TRY(target.prepare(invocation));
  Result<Strings> written = setup::write_files(prepared, folder, arguments.has("force"));
  if (!written && written.error().code == EACCES) written.error().help = "run this as root, or name another folder";
  TRY(written);
  for (const std::string& warning : prepared.warnings) sys::tell(warning);
  warn_of_unknown_release(target);
  if (!prepared.can_be_repeated) return print(prepared.next_steps);
  return print(
      fmt::format("{}\nChanged: {}\n", prepared.next_steps, written->empty() ? "nothing" : join(*written, ", ")));
}

std::string describe_targets() {
  std::string summaries;
  std::string examples;
  for (const setup::Target& target : all_targets()) {
    std::string_view label = target.name;
    for (const std::string_view line : split(target.summary, '\n')) {
      summaries += fmt::format("  {:16} {}\n", label, line);
      label = "";
    }
    if (!target.example.empty()) examples += fmt::format("  {}\n", target.example);
  }
  return fmt::format("It writes into DIR, changes nothing else, and prints the next steps.\n\n{}\n{}", summaries,
                     examples);
}

// The engines' options come first, in the order of their targets' names.
Options options_of_targets() {
  std::vector<setup::Target> targets = engine_targets();
  std::ranges::sort(targets, {}, &setup::Target::name);
  append(targets, client_targets());
  Options options = {{"out", 0, "DIR", "the folder to write into"}};
  for (const setup::Target& target : targets) {
    for (const Option& option : target.options) {
      if (std::ranges::count(options, option.name, &Option::name) == 0) options.push_back(option);
    }
  }
  options.push_back(
      {"force", 0, "", "replace files that differ, but keep the site's settings in berth.toml and hooks.conf"});
  return options;
}

}  // namespace

Strings setup_targets() {
  Strings names;
  for (const setup::Target& target : all_targets()) names.emplace_back(target.name);
  std::ranges::sort(names);
  return names;
}

Verb setup_verb() {
  static const std::string details = describe_targets();
  return {.usage = "TARGET --out DIR [OPTIONS]", .details = details, .options = options_of_targets(), .run = set_up};
}

}  // namespace berth::cli
