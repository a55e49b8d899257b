#include "cli/doctor_prove.h"

#include "base/host_list.h"
#include "cli/findings.h"
#include "cli/job_draft.h"
#include "prove/report.h"
#include "prove/trial_runner.h"
#include "prove/verdict.h"

namespace berth::cli {
namespace {

Result<std::string> submit_trial(const Arguments& arguments, std::vector<GivenOption> options, Strings command) {
  for (const GivenOption& option : arguments.options) {
    if (is_among(option.name, "partition account")) options.push_back(option);
  }
  std::unique_ptr<engines::Engine> engine = TRY(engine_for(arguments));
  Request request = TRY(read_request({.options = std::move(options)}, *engine, requests::Command::kRun));
  JobDraft job = TRY(draft_job(std::move(engine), std::move(request), {.argv = std::move(command)}, "berth-prove"));
  return job.engine->submit(std::move(job.request), std::move(job.work));
}

}  // namespace

Result<int> prove_with_jobs(const Arguments& arguments) {
  // A mistyped rule is reported now, and not after the jobs have waited their turn.
  TRY(ignored_rules(arguments));
  const std::unique_ptr<engines::Engine> engine = TRY(engine_for(arguments));
  Strings hosts;
  if (const std::optional<std::string> list = arguments.last("nodelist"))
    hosts = TRY(as_input(expand_host_list(*list)));
  const prove::Submit submit = [&](std::vector<GivenOption> options, Strings command) {
    return submit_trial(arguments, std::move(options), std::move(command));
  };
  const prove::Proof proof = TRY(prove::run_proof(*engine, submit, hosts));
  std::vector<Finding> findings = prove::judge(proof);
  if (!arguments.has("json")) {
    TRY(print(prove::proof_text(proof, colour_wanted())));
    std::erase_if(findings, [](const Finding& finding) { return finding.rule == "proved"; });  // The table has them.
  }
  return report_findings(arguments, std::move(findings), prove::proof_summary(proof));
}

}  // namespace berth::cli
