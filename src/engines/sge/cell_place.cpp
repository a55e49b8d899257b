#include "engines/sge/cell_place.h"

#include "sys/capture.h"
#include "sys/environment.h"
#include "sys/files.h"

namespace berth::engines::sge {
namespace {

std::string cell_name() { return sys::variable("SGE_CELL").empty() ? "default" : sys::variable("SGE_CELL"); }

}  // namespace

std::string common_folder() {
  // Debian's commands need no SGE_ROOT.
  const std::string root = sys::variable("SGE_ROOT");
  return fmt::format("{}/{}/common", root.empty() ? "/var/lib/gridengine" : root, cell_name());
}

std::string cluster_name() {
  const std::string name = sys::read_value(common_folder() + "/cluster_name");
  return name.empty() ? cell_name() : name;
}

Result<std::string> ask(const Strings& argv, std::string_view input, Strings variables) {
  variables.emplace_back("SGE_SINGLE_LINE=1");
  const sys::Captured answer =
      TRY(sys::capture(argv, Seconds(120), {.input = input, .variables = std::move(variables)}));
  if (answer.exit_code == 0) return answer.output;
  // Some of them complain on standard output.
  Strings lines;
  for (const std::string_view line : split(trim(trim(answer.errors).empty() ? answer.output : answer.errors), '\n')) {
    if (line != "Exiting.") lines.emplace_back(line);
  }
  return fail("{}: {}", argv.front(), shorten(join(lines, "; "), 1000));
}

}  // namespace berth::engines::sge
