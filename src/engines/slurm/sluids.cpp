#include "engines/slurm/sluids.h"

#include "check/this_host.h"
#include "engines/slurm/commands.h"

namespace berth::engines::slurm {
namespace {

constexpr formats::slurm::Release kLooksUpSluidsSince = 2605;

// The fields are raw id, id, restarts, start, end and state. squeue's times are only expected until they have come.
JobRun run_in(const Strings& row) {
  JobRun run{.engine = "slurm",
             .job = contains(row[1], "_") ? row[1] : row[0],
             .number = row[0],
             .attempt = to_number<std::uint32_t>(row[2]).value_or(0)};
  const JobState state = state_in(row[5]);
  if (state != JobState::kPending) run.started = time_in(row[3]);
  if (has_ended(state)) run.ended = time_in(row[4]);
  return run;
}

Result<JobRun> look_up_sluid(const std::string& sluid) {
  const std::vector<Strings> live =
      TRY(ask_squeue("JobID JobArrayID RestartCnt StartTime EndTime State", {"--states=all", "--jobs=" + sluid}));
  if (!live.empty()) return run_in(live.front());
  const Result<std::vector<Strings>> accounted =
      ask_sacct("JobIDRaw JobID Restarts Start End State OriginalSLUID", sluid, {"--duplicates"});
  if (!accounted || accounted->empty()) {
    return fail("Slurm knows no job {}", sluid)
        .help(accounted ? "`sacct --duplicates --format=JobID,SLUID` lists those that it knows"
                        : "without slurmdbd it forgets a SLUID at a requeue, and minutes after the job's end; "
                          "`berth history` knows jobs by their numbers");
  }
  // A job that was resized has a row for each size.
  JobRun run = run_in(accounted->back());
  run.started = run_in(accounted->front()).started;
  const auto is_this_number = [&](const Strings& row) { return row[0] == run.number; };
  const std::vector<Strings> in_controller = TRY(ask_squeue("JobID", {"--states=all", "--jobs=" + run.job}));
  const std::vector<Strings> newest = TRY(ask_sacct("JobIDRaw OriginalSLUID", run.job));
  const auto found = std::ranges::find_if(newest, is_this_number);
  run.is_latest = std::ranges::none_of(in_controller, is_this_number) && found != newest.end() &&
                  (*found)[1] == accounted->back()[6];
  return run;
}

}  // namespace

Result<JobRun> run_with_sluid(const std::string& sluid) {
  if (const auto release = check::installed_slurm(); release && *release < kLooksUpSluidsSince) {
    return bad_input("{} is a SLUID, and Slurm {} cannot find a job by one; that came with {}", sluid,
                     formats::slurm::format_release(*release), formats::slurm::format_release(kLooksUpSluidsSince))
        .help("give the job's number");
  }
  JobRun run = TRY(look_up_sluid(sluid));
  if (!contains(run.job, "[")) return run;
  return bad_input("{} belongs to the waiting tasks {}, and will pass to one of them", sluid, run.job)
      .help(fmt::format("name the array as {0}, or a task like {0}_1", leading_digits(run.job)));
}

}  // namespace berth::engines::slurm
