#include "check/cluster_of.h"
#include "check/script/job_rules.h"

namespace berth::check {
namespace {

constexpr Chapter kSiteScriptChapter = R"rules(
# Load sensors, gateways and prologs
== sensor-counts-processes
The sensor takes each process for a busy card. Two processes on one card count twice, and a card whose list is "Not
Supported" counts as busy for ever.
-- sensor.sh
 while read -r word; do
-  busy=$(nvidia-smi --query-compute-apps=pid --format=csv,noheader | wc -l)
+  busy=$(nvidia-smi --query-compute-apps=gpu_uuid --format=csv,noheader | sort -u | grep -c GPU-)
   printf 'begin\n%s:gpu:%d\nend\n' "$(hostname)" $((4 - busy))
 done
== sensor-protocol
A load sensor keeps running. For each line that it reads, it prints `begin`, `HOST:RESOURCE:VALUE` and `end`.
-- sensor.sh
+while read -r word; do
   printf 'begin\n%s:gpu:%d\nend\n' "$(hostname)" 4
+done
== always-true-test
Without quotes, an empty variable leaves `[ -n ]`, which is true. A gateway's script then prints a directive without a
value, and the engine refuses every job that wants no GPU.
-- sge_local_submit_attributes.sh
-[ -n $gpu ] && echo "#$ -l gpu=$gpu"
+[ -n "$gpu" ] && echo "#$ -l gpu=$gpu"
== gateway-directive
BLAHP adds what this script prints to the job's script, and its variables are empty unless the remote user set them.
-- sge_local_submit_attributes.sh
-echo "#$ -l gpu=$GPUNumber"
+[ -n "$GPUNumber" ] && echo "#$ -l gpu=$GPUNumber"
== confined-by-file-mode
NVIDIA's libraries put the owner and mode of a device node back, unless the driver is loaded with
`NVreg_ModifyDeviceFiles=0`. Two jobs of one user are not kept apart either.
-- prolog.sh
-chmod 600 /dev/nvidia0
== prolog-stops-queue
When a Grid Engine prolog exits with anything but 0, 99 or 100, the queue takes no more jobs on that host.
-- prolog.sh
-card=$(claim-a-card) || exit 1
+card=$(claim-a-card) || exit 99
 echo "CUDA_VISIBLE_DEVICES=$card" >>"$SGE_JOB_SPOOL_DIR/environment"
)rules";

std::string printed_by(const Run& run) {
  Strings parts;
  for (const Excerpt& word : run.words) parts.push_back(word.text());
  return is_among(run.program, "echo printf") && !run.context.captured ? join(parts, " ") : "";
}

void check_sensor_line(const Run& run, const sge::Cell& cell, Findings& out) {
  // What goes to a file or to standard error is no part of the report.
  if (run.span.source == nullptr || contains(run.span.source->line(run.span.line()), ">")) return;
  const std::string text = printed_by(run);
  const std::vector<std::string_view> fields = split(text, ':');
  if (fields.size() == 3 && !cell.complexes.empty() && leading_name(fields[1]) == fields[1] &&
      cell.complex(fields[1]) == nullptr) {
    out.warn("unknown-resource", run.span, "the sensor reports {}, which is not a complex", quote(fields[1]))
        .help("report {}", gpu_complex(cell) == nullptr ? "a name from `qconf -sc`" : gpu_complex(cell)->value("name"));
  } else if (fields.size() < 3 && contains(lower(text), "gpu") && contains_any(text, ": =")) {
    out.warn("sensor-protocol", run.span, "this is not HOST:RESOURCE:VALUE")
        .help("print the host's name, the resource and its value, with colons");
  }
}

void check_sensor(const ScriptJob& job, const sge::Cell& cell, Findings& out) {
  const std::vector<Run>& runs = job.trace.runs;
  const auto prints = [](std::string_view word) {
    return [word](const Run& run) {
      std::string text = printed_by(run) + " ";
      for (std::size_t at = 0; (at = text.find("\\n", at)) != std::string::npos;) text[at] = text[at + 1] = ' ';
      return is_among(word, text);
    };
  };
  const auto begin = std::ranges::find_if(runs, prints("begin"));
  if (begin == runs.end() || job.engine != ScriptJob::Engine::kNone ||
      !contains_any(lower(job.text.text()), "gpu nvidia"))
    return;
  if (!job.trace.reads_in_loop || !begin->context.in_loop)
    out.warn("sensor-protocol", begin->span, "the sensor does not wait for execd to ask, each time")
        .help("answer within `while read -r word; do ... done`");
  if (std::ranges::none_of(runs, prints("end")))
    out.warn("sensor-protocol", begin->span, "the report never says end, so execd waits for the rest")
        .help("print end after the values");
  for (const Run& run : runs) {
    check_sensor_line(run, cell, out);
    const auto lists_processes = [](const Excerpt& word) {
      return contains_any(word.text(), "compute-apps pmon PIDS");
    };
    if (run.program != "nvidia-smi" || std::ranges::none_of(run.words, lists_processes)) continue;
    const std::string_view line = run.span.source == nullptr ? "" : run.span.source->line(run.span.line());
    if ((contains(line, "wc") || contains(line, "grep -c")) && !contains_any(line, "uniq sort --id") &&
        !contains(line, " -i "))
      out.warn("sensor-counts-processes", run.span, "this counts processes, not busy cards")
          .help("query gpu_uuid, and count the different ones: sort -u | grep -c GPU-");
  }
}

void check_gateway(const ScriptJob& job, Findings& out) {
  const Source* const source = job.text.span().source;
  const bool is_gateway = source != nullptr && (contains(source->path, "submit_attributes") ||
                                                contains_any(job.text.text(), "GPUNumber GPUModel"));
  for (const Span span : job.trace.unquoted_tests) {
    if (is_gateway || job.engine == ScriptJob::Engine::kNone || contains(lower(span.source->line(span.line())), "gpu"))
      out.add(warning_if(is_gateway || contains_any(job.text.text(), "'#$ \"#$ \"#SBATCH '#SBATCH")),
              "always-true-test", span, "without quotes, this test is true even when the variable is empty")
          .help("put double quotes round the variable");
  }
  for (const Run& run : is_gateway ? std::span(job.trace.runs) : std::span<const Run>()) {
    const std::string text = printed_by(run);
    const auto is_remote = [&](const Excerpt& word) {
      return std::ranges::any_of(job.trace.origins_of(word), [](const Origin* origin) {
        return !origin->has_default && contains(lower(origin->name), "gpu");
      });
    };
    if (text == "echo" && run.span.source != nullptr && contains(run.span.source->line(run.span.line()), "echo #")) {
      out.warn("gateway-directive", run.span, "without quotes the directive is a comment, and nothing is printed")
          .help("put it in double quotes");
    } else if (contains(text, "#") && !run.context.conditional && std::ranges::any_of(run.words, is_remote) &&
               std::ranges::none_of(job.trace.runs,
                                    [](const Run& each) { return is_among(each.program, "exit return"); })) {
      out.warn("gateway-directive", run.span,
               "this is printed even when the variable is empty, and the engine then refuses the job")
          .help("print it only if [ -n \"$NAME\" ]");
    }
  }
}

void check_site_scripts(const ScriptJob& job, const Surroundings& around, Findings& out) {
  check_sensor(job, around.site.cell, out);
  check_gateway(job, out);
  for (const Run& run : job.trace.runs) {
    if (run.program == "exit" && run.words.size() > 1 && is_among(run.words[1].text(), "1 2 255") &&
        job.engine == ScriptJob::Engine::kNone && contains(job.text.text(), "SGE_JOB_SPOOL_DIR"))
      out.warn("prolog-stops-queue", run.span, "this exit code puts the host's whole queue into the error state")
          .help("exit 99 to requeue the job, or 100 to hold it");
    const auto is_card = [](const Excerpt& word) { return word.text().starts_with("/dev/nvidia"); };
    if (is_among(run.program, "chmod chown chgrp") && std::ranges::any_of(run.words, is_card) &&
        !contains(job.text.text(), "ModifyDeviceFiles"))
      out.note("confined-by-file-mode", run.span, "NVIDIA's libraries put this back as soon as a card is used")
          .help("confine jobs with a devices cgroup");
  }
}

}  // namespace

JobRules site_script_rules() { return {.chapter = kSiteScriptChapter, .check = check_site_scripts}; }

}  // namespace berth::check
