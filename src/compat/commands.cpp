#include "compat/commands.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/version.h"
#include "sys/files.h"

namespace berth::compat {

void remark(std::string_view command, std::string_view text) {
  static_cast<void>(sys::write_all(STDERR_FILENO, fmt::format("{}: {}\n", command, printable(text)), "standard error"));
}

Result<int> show(std::string_view text) {
  TRY(sys::write_all(STDOUT_FILENO, text, "standard output"));
  return 0;
}

Strings items_in_list(std::string_view list) {
  Strings items(1);
  bool in_brackets = false;
  for (const char c : list) {
    in_brackets = c == '[' || (in_brackets && c != ']');
    if (c == ',' && !in_brackets) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  return items;
}

Strings listed(const Arguments& arguments, std::string_view names) {
  Strings items;
  for (const GivenOption& option : arguments.options) {
    if (is_among(option.name, names)) append(items, items_in_list(option.value));
  }
  std::erase(items, "");
  return items;
}

Failure unsupported(std::string_view option) {
  return fail("--{} is not supported", option)
      .help("this is berth's queue for one machine, which ignores no option that would change the result");
}

Failure unknown_job() { return fail("Invalid job id specified").kind(ErrorKind::kUnknownJob); }

int run_command(std::string_view name, Strings arguments) {
  const std::map<std::string_view, Result<int> (*)(Strings)> commands = {
      {"sbatch", sbatch}, {"srun", srun},   {"salloc", salloc},     {"squeue", squeue},    {"scancel", scancel},
      {"sinfo", sinfo},   {"sacct", sacct}, {"sacctmgr", sacctmgr}, {"scontrol", scontrol}};
  const std::string first = arguments.empty() ? "" : arguments.front();
  // Tools read the second word as Slurm's version.
  if (is_among(first, "--version -V") || (name == "scontrol" && first == "version"))
    return show(fmt::format("slurm {}\n", kRelease)).value_or(1);
  if (is_among(first, "--help --usage"))
    return show(fmt::format(
                    "This {} is part of berth {}, a queue for one machine. It takes Slurm's common options, and\n"
                    "refuses the others by name. berth's slurm-commands.md lists them, and each difference.\n",
                    name, version()))
        .value_or(1);
  const Result<int> code = commands.at(name)(std::move(arguments));
  if (code) return *code;
  const Error& error = code.error();
  // Clients look for this very line.
  if (error.kind == ErrorKind::kUnknownJob) {
    remark("slurm_load_jobs error", error.message);
    return 1;
  }
  remark(name, "error: " + error.message);
  if (!error.help.empty()) remark(name, error.help);
  return error.blame == Blame::kInput && is_among(name, "sbatch srun salloc") ? 255 : 1;
}

}  // namespace berth::compat
