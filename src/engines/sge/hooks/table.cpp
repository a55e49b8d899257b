#include "engines/sge/hooks/table.h"

#include "check/at_submission.h"
#include "engines/sge/hooks.h"
#include "engines/sge/job_script.h"
#include "engines/sge/setup/apply.h"

namespace berth::engines::sge {
namespace {

constexpr std::string_view kHookDetails =
    R"(Grid Engine's shepherd wrapper does not start a job that it cannot give its cards and confine.

DIR/apply runs sge-apply, which puts the hooks, the GPU resource and each host's count into the cell with qconf, and notes
what it found there in DIR/applied. DIR/remove runs sge-remove, which puts that back. Run them as root on an admin host.
)";

Result<int> shepherd_hook(const std::string& folder, const Arguments& /*arguments*/) { return wrap_shepherd(folder); }

Result<int> sensor_hook(const std::string& folder, const Arguments& /*arguments*/) {
  TRY(run_sensor(folder));
  return 0;
}

Result<int> jsv_hook(const std::string& folder, const Arguments& /*arguments*/) {
  TRY(run_jsv(folder));
  return 0;
}

Result<int> check_hook(const std::string& /*folder*/, const Arguments& /*arguments*/) {
  check::print_faults_for_hook("#$", false);
  return 0;
}

Result<int> after_hook(const std::string& /*folder*/, const Arguments& arguments) {
  TRY(check_dependencies({arguments.operands.begin() + 1, arguments.operands.end()}));
  return 0;
}

Result<int> apply_hook(const std::string& folder, const Arguments& arguments) {
  const Wanted wanted = TRY(read_wanted(arguments));
  TRY(apply_to_cell(folder, wanted, arguments.has("dry-run")));
  return 0;
}

Result<int> remove_hook(const std::string& folder, const Arguments& arguments) {
  TRY(remove_from_cell(folder, arguments.has("dry-run")));
  return 0;
}

}  // namespace

HookTable hook_table() {
  return {.hooks = {{.name = "sge-shepherd", .run = shepherd_hook},
                    {.name = "sge-sensor", .run = sensor_hook},
                    {.name = "sge-jsv", .needs_folder = true, .run = jsv_hook},
                    {.name = "sge-check", .run = check_hook},
                    {.name = "sge-after", .run = after_hook},
                    {.name = "sge-apply", .needs_folder = true, .run = apply_hook},
                    {.name = "sge-remove", .needs_folder = true, .run = remove_hook}},
          .options = {{"host", 0, "NAME:GPUS", "sge-apply: as for `berth setup sge`"},
                      {"resource", 0, "NAME", "sge-apply: likewise"},
                      {"per", 0, "UNIT", "sge-apply: likewise"},
                      {"dry-run", 'n', "", "have sge-apply or sge-remove only say what it would change"}},
          .usage = "sge-shepherd | sge-sensor | sge-jsv | sge-check | sge-apply | sge-remove DIR",
          .details = kHookDetails};
}

}  // namespace berth::engines::sge
