#include "cli/verb.h"
#include "engines/registry.h"

namespace berth::cli {
namespace {

Result<int> run_hook(const Arguments& arguments) {
  const std::string name = arguments.operands.empty() ? "" : arguments.operands[0];
  const std::string folder = arguments.operands.size() > 1 ? arguments.operands[1] : "";
  const engines::Hook* const hook = engines::find_hook(engines::registry(), name);
  if (hook == nullptr || (hook->needs_folder && folder.empty()))
    return bad_input("name a hook").help("see `berth hook --help`");
  return hook->run(folder, arguments);
}

struct HookHelp {
  std::string usage;
  std::string details;
  Options options;
};

HookHelp gather_hook_help() {
  Strings usages;
  Strings setup_commands;
  Strings paragraphs;
  Options options;
  for (const engines::EngineEntry& entry : engines::registry()) {
    const engines::HookTable& table = entry.hook_table;
    if (table.hooks.empty()) continue;
    usages.emplace_back(table.usage);
    setup_commands.push_back(fmt::format("`berth setup {}`", entry.setup_target.name));
    paragraphs.emplace_back(table.details);
    append(options, table.options);
  }
  return {.usage = join(usages, "\n       berth hook "),
          .details = fmt::format("The scripts that {} write run these. Failures are logged to syslog, and\n"
                                 "to hook.log in BERTH_HOME.\n\n{}",
                                 join(setup_commands, " and "), join(paragraphs, "\n")),
          .options = std::move(options)};
}

}  // namespace

Verb hook_verb() {
  static const HookHelp help = gather_hook_help();
  return {.usage = help.usage, .details = help.details, .options = help.options, .run = run_hook};
}

}  // namespace berth::cli
