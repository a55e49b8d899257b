#include "check/why.h"

#include <ranges>

#include "check/cluster_of.h"
#include "check/script/job_rules.h"
#include "sched/cluster_fit.h"

namespace berth::check {
namespace {

Result<Explanation> explain_on(const Demand& demand, const std::optional<Cluster>& cluster, const Site& site) {
  if (!cluster) {
    return bad_input("the site has no nodes")
        .help(
            "give --site a folder with slurm.conf, the output of `scontrol show node`, or that of `qconf -sc`, `-se` "
            "and `-sq`");
  }
  Explanation explanation = sched::explain(demand, *cluster);
  // These bear on every node, or on what happens once the job has started.
  Findings out;
  for (const auto rules : {syntax_rules, gres_record_rules, setting_rules, listing_rules}) rules().check(site, out);
  for (const Finding& finding : out.finish()) {
    const bool stops_slurm = finding.severity == Severity::kError && finding.rule != "not-in-gres-types";
    if (!stops_slurm && !is_among(finding.rule, "shell-holds-gpus gpu-listed-twice") &&
        (site.slurm || finding.rule != "gpu-count-differs"))
      continue;
    explanation.notes.push_back(
        fmt::format("{}:{}: {}; {}", finding.place.file, finding.place.line, finding.message, finding.help));
    if (stops_slurm && explanation.verdict == Explanation::Verdict::kCanRun) {
      explanation.verdict = Explanation::Verdict::kCannotTell;
      explanation.summary = "cannot tell from this: the nodes would do, but the configuration has errors";
    }
  }
  return explanation;
}

// Gives the file's last line.
std::string add_symptoms(const OutputEnd& file, Explanation& answer) {
  const Result<Source> output = formats::decode_source(file.path, file.text);
  if (!output) return "";
  Findings out;
  find_symptoms(*output, out);
  for (const Finding& finding : out.finish()) {
    const Quotation& place = finding.place;
    answer.notes.push_back(fmt::format("{}{}: {}: {}", file.path, file.is_whole ? fmt::format(":{}", place.line) : "",
                                       finding.message, trim(place.before + place.meant + place.after)));
    if (answer.help.empty()) answer.help = finding.help;
  }
  const std::string_view all = trim(output->text);
  return shorten(all.substr(all.rfind('\n') + 1), 300);
}

std::string cause_in(const OutputEnd& file) {
  constexpr std::size_t kLastLines = 20;
  const Result<Source> output = formats::decode_source(file.path, file.text);
  if (!output) return "";
  Findings out;
  find_symptoms(*output, out);
  if (const std::vector<Finding> found = out.finish(); !found.empty()) return found.front().message;
  const std::vector<std::string_view> lines = split(trim(output->text), '\n');
  for (const std::string_view line : lines | std::views::reverse | std::views::take(kLastLines)) {
    const std::string plain = lower(line);
    if (contains_any(plain, "error exception fatal fail abort denied killed segmentation cannot") ||
        contains(plain, "not found") || contains(plain, "no such"))
      return shorten(trim(undecorated(line)), 200);
  }
  return "";
}

}  // namespace

Result<Explanation> explain_at_site(const Demand& demand, const Site& site) {
  const std::optional<Cluster> cluster = slurm_cluster_of(site);
  return explain_on(demand, cluster ? cluster : sge_cluster_of(site.cell), site);
}

std::optional<Demand> demand_of_script(const Source& script, const Site& site) {
  return demand_of(read_jobs(Excerpt(script), false).front(), site);
}

Result<Explanation> explain_at_site(const Source& script, const Site& site) {
  const std::deque<ScriptJob> jobs = read_jobs(Excerpt(script), false);
  const ScriptJob& job = jobs.front();
  const std::optional<Demand> demand = demand_of(job, site);
  if (!demand) {
    return Explanation{
        .summary = fmt::format("cannot tell from this: {} has no request that can be read to the end", script.path),
        .help = "`berth check` names faulty directives; for a template, give the request as options"};
  }
  return explain_on(*demand, job.engine == ScriptJob::Engine::kSge ? sge_cluster_of(site.cell) : slurm_cluster_of(site),
                    site);
}

void add_what_output_says(const OutputEnd& output, const OutputEnd& errors, Explanation& answer) {
  const std::size_t before = answer.notes.size();
  const std::string own_help = answer.help;
  std::string last_line = add_symptoms(errors, answer);
  if (output.path != errors.path) {
    const std::string line = add_symptoms(output, answer);
    if (last_line.empty()) last_line = line;
  }
  if (answer.is_help_final) answer.help = own_help;
  if (answer.notes.size() == before && !last_line.empty())
    answer.notes.push_back("its output has no error that berth knows, and ends: " + last_line);
}

std::string cause_in_output(const OutputEnd& output, const OutputEnd& errors) {
  std::string cause = cause_in(errors);
  if (cause.empty() && output.path != errors.path) return cause_in(output);
  return cause;
}

}  // namespace berth::check
