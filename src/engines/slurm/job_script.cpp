#include "engines/slurm/job_script.h"

#include "engines/cluster_notices.h"
#include "engines/script_lines.h"
#include "formats/flags.h"
#include "formats/slurm/commands.h"
#include "requests/amendment.h"
#include "requests/job_script.h"

namespace berth::engines::slurm {
namespace {

// For a cluster that lacks berth's TaskProlog.
constexpr std::string_view kOwnVariables = R"(export BERTH_JOB_ID=$SLURM_JOB_ID
unset BERTH_ARRAY_JOB_ID BERTH_ARRAY_TASK_ID BERTH_ARRAY_TASK_COUNT
if [ -n "$SLURM_ARRAY_TASK_ID" ]; then
    export BERTH_JOB_ID=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID BERTH_ARRAY_JOB_ID=$SLURM_ARRAY_JOB_ID
    export BERTH_ARRAY_TASK_ID=$SLURM_ARRAY_TASK_ID BERTH_ARRAY_TASK_COUNT=$SLURM_ARRAY_TASK_COUNT
fi
)";

// sbatch reads directives up to the first line that is neither empty nor a comment.
std::string directives_of(std::string_view script) {
  std::string lines;
  for (const std::string_view line : split(cut(script, '\n').second, '\n')) {
    if (!trim(line).empty() && !trim(line).starts_with('#')) break;
    lines += fmt::format("{}\n", line);
  }
  return lines;
}

// The copy has no name, so that nothing is left to clear up, and the script is the job's first process as ever.
Result<std::string> script_running_lines(const Work& work) {
  const std::string first_line = std::string(cut(work.script, '\n').first) + "\n";
  std::string interpreter;
  for (const std::string& word : TRY(requests::read_job_script(first_line, work.argv.front())).interpreter)
    interpreter += in_quotes(word) + " ";
  return "berth_copy=$(mktemp) || exit\n" + script_copying_line(work, R"("$berth_copy")") +
         fmt::format("chmod u+x \"$berth_copy\"\nexec 9<\"$berth_copy\"\nrm \"$berth_copy\"\nexec {}/dev/fd/9 \"$@\"\n",
                     interpreter);
}

}  // namespace

std::optional<std::string> directive_in(std::string_view script, std::string_view name) {
  constexpr std::string_view kPrefix = "#SBATCH";
  std::optional<std::string> value;
  for (const std::string_view line : split(script, '\n')) {
    if (!trim(line).empty() && !trim(line).starts_with('#')) break;
    if (!line.starts_with(kPrefix)) continue;
    const formats::DirectiveWords found = formats::split_directive(formats::Excerpt(line.substr(kPrefix.size()), {}));
    const formats::Flags flags =
        formats::read_flags(found.words, formats::slurm::sbatch_options(), formats::FlagStyle::kGetopt);
    if (const formats::Flag* const flag = formats::find_flag(flags, name)) value = flag->value.text();
  }
  return value;
}

bool needs_wrapper(const Work& work, const std::string& notice_command) {
  return work.script.empty() || !work.sweep.empty() || work.whole_array_size > 0 || !notice_command.empty();
}

Result<std::string> wrapper_for(const Request& request, const Work& work, const std::string& notice_command) {
  const bool is_command = work.script.empty();
  std::string script = fmt::format("#!/bin/sh\n{}{}", directives_of(work.script), kOwnVariables);
  script += in_job_notice_line(notice_command, "SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID");
  if (work.whole_array_size > 0) script += fmt::format("export SLURM_ARRAY_TASK_COUNT={}\n", work.whole_array_size);
  script += TRY(argument_lines(request, work, is_command ? 0 : 1, "SLURM_ARRAY_TASK_ID"));
  if (!is_command) return script + TRY(script_running_lines(work));

  const bool is_parallel = request.nodes > 1 || requests::passed_on_value(request, "ntasks") ||
                           requests::passed_on_value(request, "ntasks-per-node");
  // In Slurm 22.05 and 23.02, a step does not inherit --cpus-per-task.
  return script +
         fmt::format("exec {}\"$@\"\n", is_parallel ? "srun ${SLURM_CPUS_PER_TASK:+-c $SLURM_CPUS_PER_TASK} " : "");
}

}  // namespace berth::engines::slurm
