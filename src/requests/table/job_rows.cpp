#include <array>

#include "engine_list/engine_list.h"
#include "formats/slurm/values.h"
#include "requests/dependencies.h"
#include "requests/qsub_values.h"
#include "requests/table/rows.h"

namespace berth::requests {
namespace {

Result<std::string> nonempty_value(const GivenOption& option) {
  if (option.value.empty()) return bad_input("the value is empty");
  return option.value;
}

template <std::string Request::* Field>
Result<> parse_text(const GivenOption& option, RequestDraft& draft) {
  draft.request.*Field = TRY(nonempty_value(option));
  return {};
}

// The time limit, and the warning before it.

Result<> parse_time_option(const GivenOption& option, RequestDraft& draft) {
  draft.request.time_limit = TRY(parse_time_limit(TRY(nonempty_value(option))));
  return {};
}

Result<Strings> time_for_sbatch(const Request& request) {
  if (!request.time_limit) return Strings();
  return Strings{fmt::format("--time={}", std::chrono::ceil<std::chrono::minutes>(*request.time_limit).count())};
}

Result<Strings> time_for_qsub(const Request& request) {
  if (!request.time_limit) return Strings();
  return Strings{fmt::format("h_rt={}", request.time_limit->count())};
}

Result<> parse_signal_option(const GivenOption& option, RequestDraft& draft) {
  draft.request.warning = TRY(formats::slurm::parse_warning(option.value));
  return {};
}

bool has_warning(const Request& request) { return request.warning.has_value(); }

// Arrays and nodes.

Result<> parse_array_option(const GivenOption& option, RequestDraft& draft) {
  draft.request.array = TRY(parse_array(TRY(nonempty_value(option))));
  return {};
}

Result<Strings> array_for_qsub(const Request& request) {
  if (!request.array) return Strings();
  const std::string range = TRY(qsub_task_range(*request.array));
  if (request.array->throttle == 0) return Strings{"-t", range};
  return Strings{"-t", range, "-tc", std::to_string(request.array->throttle)};
}

Result<> parse_nodes(const GivenOption& option, RequestDraft& draft) {
  return draft.shape.apply(option.name, TRY(nonempty_value(option)));
}

Result<> parse_exclusive(const GivenOption& option, RequestDraft& draft) {
  if (!option.value.empty()) return fail("only a plain --exclusive is supported");
  draft.request.exclusive = true;
  return {};
}

bool is_exclusive(const Request& request) { return request.exclusive; }

// When the job may start.

// Each --after adds to the dependencies, and a bare job id must complete.
Result<> parse_after(const GivenOption& option, RequestDraft& draft) {
  return add_dependencies(option.value, Dependency::Kind::kOk, draft.request);
}

// As in Slurm, --dependency replaces all earlier dependencies, and a bare job id need only end.
Result<> parse_dependency(const GivenOption& option, RequestDraft& draft) {
  draft.request.after.clear();
  draft.request.singleton = false;
  return add_dependencies(option.value, Dependency::Kind::kAny, draft.request);
}

Result<> parse_hold(const GivenOption& /*option*/, RequestDraft& draft) {
  draft.request.hold = true;
  return {};
}

Result<Strings> hold_for_qsub(const Request& request) {
  if (!request.hold) return Strings();
  return Strings{"-h"};
}

Result<> parse_begin_option(const GivenOption& option, RequestDraft& draft) {
  const Time now = std::chrono::floor<Seconds>(std::chrono::system_clock::now());
  draft.request.begin = TRY(formats::slurm::parse_begin(option.value, now));
  return {};
}

Result<Strings> begin_for_qsub(const Request& request) {
  if (!request.begin) return Strings();
  return Strings{"-a", qsub_time(*request.begin)};
}

template <bool IsPreemptible>
Result<> parse_preemptible(const GivenOption& /*option*/, RequestDraft& draft) {
  draft.request.preemptible = IsPreemptible;
  return {};
}

Result<> parse_priority(const GivenOption& option, RequestDraft& draft) {
  const auto number = to_number<std::int32_t>(option.value);
  // The lowest number is left out, since --nice could not negate it.
  if (!number || *number == INT32_MIN) return bad_input("{} is not a whole number", quote(option.value));
  draft.request.priority = *number;
  return {};
}

// A nicer job has a lower priority.
Result<> parse_nice(const GivenOption& option, RequestDraft& draft) {
  constexpr std::int32_t kUsualNiceness = 100;
  if (option.value.empty()) {
    draft.request.priority = -kUsualNiceness;
    return {};
  }
  TRY(parse_priority(option, draft));
  draft.request.priority = -draft.request.priority;
  return {};
}

bool has_priority(const Request& request) { return request.priority != 0; }

template <Requeue Choice>
Result<> parse_requeue(const GivenOption& /*option*/, RequestDraft& draft) {
  draft.request.requeue = Choice;
  return {};
}

Result<Strings> requeue_for_qsub(const Request& request) {
  if (request.requeue == Requeue::kAlsoAfterFaults) return Strings{"-r", "y"};
  if (request.requeue == Requeue::kNever) return Strings{"-r", "n"};
  return Strings();
}

// The job's name and its files.

Result<Strings> name_for_sbatch(const Request& request) {
  if (request.name.empty()) return Strings();
  return Strings{"--job-name=" + request.name};
}

Result<Strings> name_for_qsub(const Request& request) {
  if (request.name.empty()) return Strings();
  return Strings{"-N", qsub_job_name(request.name)};
}

template <std::string Streams::* File>
Result<> parse_file(const GivenOption& option, RequestDraft& draft) {
  draft.request.streams.*File = TRY(nonempty_value(option));
  return {};
}

Result<Strings> file_for_qsub(const std::string& flag, const std::string& pattern, const Request& request) {
  if (pattern.empty()) return Strings();
  const std::string file = TRY(qsub_file_name(pattern, request.array.has_value()));
  return Strings{flag, file};
}

Result<Strings> input_for_qsub(const Request& request) { return file_for_qsub("-i", request.streams.input, request); }

Result<Strings> output_for_qsub(const Request& request) { return file_for_qsub("-o", request.streams.output, request); }

// The script that berth gives to qsub joins errors with the output, which "-j n" undoes.
Result<Strings> error_for_qsub(const Request& request) {
  Strings options = TRY(file_for_qsub("-e", request.streams.error, request));
  if (!options.empty()) append(options, {"-j", "n"});
  return options;
}

Result<> parse_open_mode(const GivenOption& option, RequestDraft& draft) {
  if (option.value != "append" && option.value != "truncate") return bad_input("write append or truncate");
  draft.request.streams.append = option.value == "append";
  return {};
}

// Slurm also takes a list of single limits, such as STACK,CORE. A stored job holds either all of them or none.
Result<> parse_propagate(const GivenOption& option, RequestDraft& draft) {
  const std::string choice = lower(option.value);
  if (!choice.empty() && choice != "all" && choice != "none")
    return bad_input("{} is not ALL or NONE", quote(option.value)).help("set single limits with ulimit in the job");
  draft.request.inherits_limits = choice != "none";
  return {};
}

// The command has chosen its engine before it reads the request, so nothing is left to keep.
Result<> parse_engine(const GivenOption& option, RequestDraft& /*draft*/) {
  TRY(nonempty_value(option));
  return {};
}

constexpr Support kQsubDependencies = translated_by_engine("-hold_jid, and a check in the job of how the others ended");

}  // namespace

std::span<const OptionRow> job_rows() {
  static const std::array rows = {
      OptionRow{.option = {"time", 't', "TIME", "time limit: 90 (minutes), 1:30:00, 90s, 2h"},
                .taken_by = kEveryCommand,
                .variable = {"TIMELIMIT"},
                .parse = parse_time_option,
                .local = done_by_berth(),
                .sbatch = translated(time_for_sbatch).but_passed_on_if(lifts_the_limit),
                .qsub = translated(time_for_qsub, Section::kResourceList)},
      OptionRow{.option = {"array", 'a', "INDICES", "one task for each index: 0-99, or 0-99%4 for four at a time"},
                .taken_by = kAllButSrun,
                .variable = {"ARRAY_INX"},
                .parse = parse_array_option,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = translated(array_for_qsub)},
      OptionRow{.option = {"after", 0, "JOB", "wait until JOB has completed; also afterany:JOB, afternotok:JOB"},
                .taken_by = kBerthCommands,
                .subject = Subject::kDependencies,
                .parse = parse_after,
                .local = done_by_berth(),
                .sbatch = translated_by_engine("--dependency, without the jobs that the controller has forgotten"),
                .qsub = kQsubDependencies},
      OptionRow{.option = {"hold", 'H', "", "do not start until released"},
                .taken_by = kEveryCommand,
                .parse = parse_hold,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = translated(hold_for_qsub)},
      OptionRow{.option = {"begin", 'b', "TIME", "do not start before: 22:00, now+2hours, 2026-03-02T09:15"},
                .taken_by = kEveryCommand,
                .parse = parse_begin_option,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = translated(begin_for_qsub)},
      OptionRow{.option = {"priority", 0, "N", "go ahead of your own jobs that have a lower one (default 0)"},
                .taken_by = kEveryCommand,
                .parse = parse_priority,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = refused_if(has_priority, kNotOnGridEngine)},
      OptionRow{.option = {"signal", 0, "SIG@SECONDS", "warn the job so long before its time limit: USR1@120"},
                .taken_by = kEveryCommand,
                .variable = {"SIGNAL"},
                .parse = parse_signal_option,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = refused_if(has_warning, kNotOnGridEngine)},
      OptionRow{.option = {"name", 0, "NAME", "the name shown in the queue and in history"},
                .taken_by = kBerthCommands,
                .subject = Subject::kName,
                .parse = parse_text<&Request::name>,
                .local = done_by_berth(),
                .sbatch = translated(name_for_sbatch),
                .qsub = translated(name_for_qsub)},
      OptionRow{.option = {"output", 'o', "FILE", "write output here; %j is the job id, %a the array index"},
                .taken_by = kEveryCommand,
                .variable = {"OUTPUT"},
                .parse = parse_file<&Streams::output>,
                .local = done_by_berth(),
                .sbatch = parsed_and_passed_on(),
                .qsub = translated(output_for_qsub)},
      OptionRow{.option = {"error", 'e', "FILE", "write standard error here instead"},
                .taken_by = kEveryCommand,
                .variable = {"ERROR"},
                .parse = parse_file<&Streams::error>,
                .local = done_by_berth(),
                .sbatch = parsed_and_passed_on(),
                .qsub = translated(error_for_qsub)},
      OptionRow{.option = {"chdir", 'D', "DIR", "run in this folder"},
                .taken_by = kEveryCommand,
                .parse = parse_text<&Request::folder>,
                .local = done_by_berth(),
                .sbatch = parsed_and_passed_on(),
                .qsub = translated_by_engine("-wd, with a path that starts from the submitter's folder")},
      // berth needs the count on Slurm too, to know whether a command must be started by srun.
      OptionRow{.option = {"nodes", 'N', "N", "machines; the local queue has one"},
                .taken_by = kEveryCommand,
                .parse = parse_nodes,
                .local = done_by_berth(),
                .sbatch = parsed_and_passed_on(),
                .qsub = translated_by_engine("-pe, with a parallel environment that spreads over that many hosts")},
      OptionRow{.option = engine_list::engine_option(),
                .taken_by = kBerthCommands,
                .parse = parse_engine,
                .local = done_by_berth(),
                .sbatch = done_by_berth(),
                .qsub = done_by_berth()},
      OptionRow{.option = {"job-name", 'J', "NAME"},
                .taken_by = kEveryCommand,
                .variable = {"JOB_NAME"},
                .subject = Subject::kName,
                .parse = parse_text<&Request::name>,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = translated_with("name")},
      OptionRow{.option = {"dependency", 'd', "LIST"},
                .taken_by = kEveryCommand,
                .subject = Subject::kDependencies,
                .parse = parse_dependency,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = kQsubDependencies},
      OptionRow{.option = {"input", 'i', "FILE"},
                .taken_by = kEveryCommand,
                .parse = parse_file<&Streams::input>,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = translated(input_for_qsub)},
      // Grid Engine always appends to a job's files.
      OptionRow{.option = {"open-mode", 0, "MODE"},
                .taken_by = kEveryCommand,
                .variable = {"OPEN_MODE"},
                .parse = parse_open_mode,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = without_effect()},
      // On Grid Engine, berth runs qsub -V in the environment that the job is to have.
      OptionRow{.option = {"export", 0, "LIST"},
                .taken_by = kEveryCommand,
                .variable = {"EXPORT"},
                .parse = parse_text<&Request::exports>,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = done_by_berth()},
      OptionRow{.option = {"nice", 0, "[N]"},
                .taken_by = kEveryCommand,
                .parse = parse_nice,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = translated_with("priority")},
      OptionRow{.option = {"requeue", 0, "", "run it again on another card if its card has a fault"},
                .taken_by = kAllButSrun,
                .parse = parse_requeue<Requeue::kAlsoAfterFaults>,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = translated(requeue_for_qsub)},
      OptionRow{.option = {"no-requeue"},
                .taken_by = kAllButSrun,
                .parse = parse_requeue<Requeue::kNever>,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = translated_with("requeue")},
      OptionRow{
          .option = {.name = "preemptible",
                     .help = "run on any idle card, past max_gpus too, and give it back when it is needed",
                     .generation = 1},
          .taken_by = kEveryCommand,
          .parse = parse_preemptible<true>,
          .local = done_by_berth(),
          .sbatch = refused("there a job is made preemptible by its --qos or --partition; ask which the site has"),
          .qsub = refused("there a job is made preemptible by its queue; name a subordinate one in --partition")},
      OptionRow{.option = {.name = "no-preemptible", .generation = 1},
                .taken_by = kEveryCommand,
                .parse = parse_preemptible<false>,
                .local = done_by_berth(),
                .sbatch = ignored_with_notice(),
                .qsub = ignored_with_notice()},
      OptionRow{.option = {"exclusive", 0, "[KIND]"},
                .taken_by = kEveryCommand,
                .parse = parse_exclusive,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = refused_if(is_exclusive, kNotOnGridEngine)},
      // Only batch jobs take it, since the commands that can start a step leave that step the limits of its parent.
      OptionRow{.option = {.name = "propagate", .value = "[LIMITS]", .generation = 1},
                .taken_by = kBatchCommands + Commands{Command::kSbatch},
                .parse = parse_propagate,
                .local = done_by_berth(),
                .sbatch = passed_on(),
                .qsub = refused("a job there always gets the limits of its queue; remove it")},
  };
  return rows;
}

}  // namespace berth::requests
