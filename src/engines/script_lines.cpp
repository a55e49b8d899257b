#include "engines/script_lines.h"

#include <utility>

#include "model/placeholders.h"
#include "model/sweep.h"
#include "requests/amendment.h"

namespace berth::engines {
namespace {

std::string set_line(const Strings& argv, std::size_t first) {
  std::string line = "set --";
  for (std::size_t i = first; i < argv.size(); ++i) line += " " + in_quotes(argv[i]);
  return line + "\n";
}

}  // namespace

std::string in_quotes(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    quoted += c;
    if (c == '\'') quoted += "\\''";
    if (c == '\n' || c == '\r') quoted += "''";
  }
  return quoted + "'";
}

Result<std::string> argument_lines(const Request& request, const Work& work, std::size_t first,
                                   std::string_view index_variable) {
  std::string lines;
  if (work.whole_array_size > 0) lines = fmt::format("export BERTH_ARRAY_TASK_COUNT={}\n", work.whole_array_size);
  if (work.sweep.empty()) return lines + set_line(work.argv, first);

  const SweepTasks tasks(work.sweep);
  lines += fmt::format("case ${} in\n", index_variable);
  for (const std::uint32_t index : expand(requests::array_of(request).value_or(Array()).ranges)) {
    if (index == 0 || index > tasks.count())
      return bad_input("the sweep's tasks are 1-{}, and the array must be among those", tasks.count());
    const Parameters parameters = tasks.parameters_of(index);
    const std::string name = fill_in(request.name.empty() ? work.title : request.name, parameters);
    lines += fmt::format("{}) export BERTH_JOB_NAME={}", index, in_quotes(name));
    for (const Parameter& each : parameters)
      lines += fmt::format(" {}={}", variable_for(each.name), in_quotes(each.value));
    lines += "\n" + set_line(TRY(tasks.command_of(index, work.argv, first)), first) + ";;\n";
  }
  return lines + fmt::format("*) echo \"berth: the sweep has no task ${}\" >&2; exit 1;;\nesac\n", index_variable);
}

std::string script_copying_line(const Work& work, std::string_view target) {
  const std::string end = fmt::format("END_{:016x}", stable_hash(work.script));
  return fmt::format("cat >{0} <<'{1}' || exit\n{2}{3}{1}\n", target, end, work.script,
                     work.script.ends_with('\n') ? "" : "\n");
}

}  // namespace berth::engines
