#include "engines/sge/engine.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "engines/cluster_engine.h"
#include "engines/sge/accounting.h"
#include "engines/sge/altering.h"
#include "engines/sge/array_gaps.h"
#include "engines/sge/cell_place.h"
#include "engines/sge/job_script.h"
#include "engines/sge/memos.h"
#include "engines/sge/options.h"
#include "engines/sge/qconf.h"
#include "engines/sge/reports.h"
#include "gpu/inventory.h"
#include "gpu/kernel.h"
#include "node/watch.h"
#include "queue/client/step.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/spawn.h"
#include "sys/terminal.h"
#include "sys/users.h"

namespace berth::engines::sge {
namespace {

using formats::sge::JobDetails;

std::string in_grid_engines_form(const JobId& id) {
  return id.task ? fmt::format("{}.{}", id.number, *id.task) : std::to_string(id.number);
}

// How long a job can be in neither the queue nor the accounting file.
Seconds accounting_delay() {
  const std::string settings = configuration_of("global").value_or(Listing("")).get("reporting_params");
  const std::string_view time = formats::sge::value_in(settings, "accounting_flush_time")
                                    .value_or(formats::sge::value_in(settings, "flush_time").value_or("0:0:15"));
  return std::min(parse_duration(time).value_or(Seconds(15)), Seconds(120)) + Seconds(2);
}

// Grid Engine has no steps, so they are the local queue's, on the cards that the wrapper gave this job.
Result<int> run_as_step(const Request& request, const Work& work) {
  const std::string uuids = sys::variable("BERTH_GPU_UUIDS");
  const std::string id = sys::variable(sys::variable("BERTH_JOB_ID").empty() ? "JOB_ID" : "BERTH_JOB_ID");
  const queue::Home place(sys::variable("TMPDIR") + "/berth");
  queue::Allocation allocation{.job = TRY(parse_job_id(id)), .kill_wait = Seconds(10)};
  const std::string file = place.allocation_file(allocation.job);
  // The first step notes all of the job's cards, since one inside a step is told only of that step's.
  if (std::optional<queue::Allocation> noted = queue::read_allocation(file))
    return queue::run_step(place, *noted, request, work);
  const std::vector<Gpu> all = gpu::combine(gpu::kernel_cards(), {.installed = false}, sys::host_name()).cards;
  std::vector<Gpu> own = all;
  std::erase_if(
      own, [&](const Gpu& card) { return !card.usable() || std::ranges::count(split(uuids, ','), card.uuid) == 0; });
  // They are named as the wrapper named them: from 0 only if the job can open no others, and will stay so confined.
  const bool is_confined = std::ranges::count_if(all, &Gpu::usable) == std::ssize(own);
  const Strings names = sys::variable("CUDA_VISIBLE_DEVICES").starts_with("GPU-")
                            ? gpu::lasting_names(own)
                            : gpu::cuda_names(own, all, is_confined);
  for (std::size_t i = 0; i < own.size(); ++i) allocation.grants.push_back({.gpu = own[i], .cuda_name = names[i]});
  TRY(sys::make_folders(place.run_folder(), 0700));
  // Steps lock this very file, so it is never replaced. Those that race write the same bytes.
  TRY(sys::write_all(TRY(sys::open_file(file, O_WRONLY | O_CREAT)).get(), encode(allocation), file));
  return queue::run_step(place, allocation, request, work);
}

class SgeEngine final : public ClusterEngine {
 public:
  using ClusterEngine::ClusterEngine;

  Result<JobNumber> hand_in(const Request& request, const Work& work, const std::string& notice_command) override {
    TRY(check_known(request.after));
    // qsub takes only one range of tasks. So any other array is submitted held, as a range that has them all, and the
    // rest are deleted.
    const std::optional<Array>& array = request.array;
    const std::vector<IndexRange> gaps = array ? gaps_in(*array) : std::vector<IndexRange>();
    Request sent = request;
    if (array && !gaps.empty()) {
      sent.array = Array{.ranges = {span_of(*array)}, .throttle = array->throttle};
      sent.hold = true;
    }
    // Otherwise qsub accepts a request that no host can ever meet, and the job waits for ever.
    Strings argv = {"qsub", "-w", "e", "-terse", "-V", "-S", "/bin/sh"};
    const Strings options = TRY(options_for(sent, work));
    append(argv, options);
    const std::string script = TRY(script_for_qsub(request, work, notice_command));
    // qsub -V hands on its own environment, and needs Grid Engine's variables itself.
    const Strings variables = sys::changes_to_reach(work.environment, "SGE_");
    Result<std::string> answer = ask(argv, script, variables);
    if (!answer && contains(answer.error().message, "no suitable queues")) {
      TRY(refuse_the_impossible(request, work.script, answer.error()));
      argv[2] = "n";
      answer = ask(argv, script, variables);
      if (answer)
        sys::tell(
            {.message = "Grid Engine sees no queue that could run this as its hosts are now, so it may wait for ever",
             .help = "`berth why JOB` says what it lacks"});
    }
    const std::string said = TRY(std::move(answer));
    const std::string_view last_line = trim(said).substr(trim(said).rfind('\n') + 1);
    const auto number = to_number<JobNumber>(cut(last_line, '.').first);
    if (!number) return fail("qsub gave no job id: {}", trim(said));
    const std::optional<JobDetails> live = details_of(*number).value_or(std::nullopt);
    JobDetails details = live ? *live : details_asked_for(options, script, work.submit_folder);
    if (array) details.tasks = array->ranges;
    remember_job(*number, details);
    if (!gaps.empty()) TRY(delete_gaps(*number, gaps, request.hold));
    return *number;
  }

  Result<int> attach(const Record& task, const Strings& /*argv*/, bool /*terminal*/) override {
    return fail("Grid Engine cannot start a process inside a running job")
        .help(
            fmt::format("to return to a shell that `berth shell --detach` started, log in to {} and run `berth attach "
                        "{}` there",
                        task.host, task.job));
  }

  Result<> alter(const JobId& id, const TaskList& tasks, const Submission& amended,
                 const std::vector<GivenOption>& options) override {
    return alter_job(id, tasks, amended, options);
  }

  Result<int> run_attached(Request request, Work work, bool terminal) override {
    if (!sys::variable("SGE_JOB_SPOOL_DIR").empty()) return run_as_step(request, work);
    const Streams& streams = request.streams;
    if (request.array || request.has_dependencies() || !(streams.output + streams.error + streams.input).empty())
      return bad_input("on Grid Engine, a job that runs attached takes no array, dependency or file")
          .help("use `berth submit`");
    if (request.name.empty()) request.name = work.title;
    Strings argv = {"qrsh", "-now", "n", "-V", "-noshell", "-pty", terminal ? "y" : "n"};
    if (request.folder.empty()) argv.emplace_back("-cwd");
    const Strings options = TRY(options_for(request, work));
    Strings trial = {"qsub", "-w", "v"};
    append(trial, options);
    if (const Result<std::string> fits = ask(trial, "true\n"); !fits)
      TRY(refuse_the_impossible(request, "", fits.error()));
    append(argv, options);
    append(argv, command_for_qrsh(work));
    return Failure(sys::execute(argv, work.environment));
  }

  Result<bool> change(JobAction action, const Strings& ids) override {
    const std::vector<JobId> named = TRY(parse_job_ids(ids));
    std::set<JobId> jobs(named.begin(), named.end());
    for (const formats::sge::ListedJob& job :
         ids.empty() ? TRY(list_jobs(own_name())) : std::vector<formats::sge::ListedJob>()) {
      if (action == JobAction::kCancel || !job.entry.started) jobs.insert({.number = job.entry.id.number});
    }
    const std::string command(words("qdel qhold qrls").at(static_cast<std::size_t>(action)));
    bool all_done = true;
    for (const JobId& job : jobs) {
      const Result<std::string> done =
          (action == JobAction::kHold && !ids.empty() ? check_hold(job) : Result<>()).and_then([&] {
            return ask({command, in_grid_engines_form(job)});
          });
      const bool had_ended =
          !done && action == JobAction::kCancel && contains(done.error().message, "does not exist") &&
          (ids.empty() || recall_job(job.number) || !TRY(accounted_attempts(job.number, std::nullopt)).empty());
      if (!done) sys::tell(had_ended ? fmt::format("job {} had already ended", to_string(job)) : done.error().message);
      if (done && action == JobAction::kCancel && !job.task) mark_reported(job.number);
      all_done = all_done && (done || had_ended);
    }
    return all_done;
  }

  // Hosts need not share a home, and each one's sensor and wrapper read their own. Nor need they be allowed `qhost`.
  Result<std::vector<GpuStatus>> drainable_gpus() override {
    std::vector<GpuStatus> here = TRY(node::cards_of_node(home()));
    if (here.empty() || !home().is_mine())
      return fail("on Grid Engine, a card is drained and resumed by root on its own host");
    return here;
  }

  Result<> set_drained(const Gpu& card, const std::optional<std::string>& reason) override {
    if (!reason) return health::remove_drain(home().health_folder(), card.uuid);
    return health::put_drain(home().health_folder(), card.uuid,
                             {.time = sys::now(), .user = own_name(), .reason = *reason});
  }

  Result<Explanation> explain_request(const Request& request, const std::string& script) override {
    return sge::explain_request(home(), request, script);
  }

 private:
  Result<std::vector<GpuStatus>> cards() override {
    std::vector<GpuStatus> all = TRY(list_gpus(home()));
    const health::Drains drains = health::read_drains(home().health_folder());
    for (GpuStatus& status : all) health::apply_drains(drains, status);
    return all;
  }

  static std::string own_name() { return sys::user_name(::geteuid()); }

  // qhold itself refuses a job that has left the queue.
  Result<> check_hold(const JobId& job) {
    if (!TRY(details_of(job.number))) return {};
    return check_holdable(to_string(job), TRY(tasks_of(job)));
  }

  // qsub takes any number for a job that has ended.
  Result<> check_known(const std::vector<Dependency>& dependencies) {
    for (const Dependency& each : dependencies) {
      const JobNumber number = each.job.number;
      if (each.kind == Dependency::Kind::kAny || !has_accounting() || recall_job(number)) continue;
      TRY(in_context("cannot depend on that", tasks_of({.number = number})));
    }
    return {};
  }

  // Grid Engine's own verdict also fails a request whose hosts are only down, or that rests on a sensor's value.
  Result<> refuse_the_impossible(const Request& request, const std::string& script, const Error& said) {
    const Result<Explanation> why = explain_request(request, script);
    if (why && why->verdict == Explanation::Verdict::kCannotRun)
      return refusal({.message = shorten(said.message, 200)}, request, script);
    return {};
  }

  static Result<Strings> options_for(const Request& request, const Work& work) {
    Strings options = TRY(resource_options(request));
    append(options, TRY(job_options(request)));
    if (!request.folder.empty()) append(options, {"-wd", sys::resolve_path(work.submit_folder, request.folder)});
    return options;
  }

  Result<std::vector<Record>> tasks_of(const JobId& id) override {
    for (std::optional<sys::Instant> deadline;; sys::sleep_for(Millis(300))) {
      const std::optional<JobDetails> live = TRY(details_of(id.number));
      if (live) seen_[id.number] = *live;
      // The engine still counts the tasks that hand_in() deleted.
      if (const std::optional<JobDetails> memo = live && !live->tasks.empty() ? recall_job(id.number) : std::nullopt;
          memo && memo->submitted == seen_[id.number].submitted)
        seen_[id.number].tasks = memo->tasks;
      const std::optional<JobDetails> known = known_of(id.number);
      std::vector<Record> tasks = TRY(tasks_in_cell(home(), id, live ? &*live : nullptr));
      has_told_of_doubt_ = has_told_of_doubt_ || tell_of_doubtful_success(tasks);
      const std::vector<JobId> missing = missing_from(tasks, id, known);
      if (missing.empty() || !std::ranges::all_of(tasks, is_over)) return tasks;
      if (!deadline) deadline = sys::deadline_in(accounting_delay());
      if (sys::steady_now() < deadline) continue;
      if (!known) return fail("Grid Engine knows no job {}", to_string(id));
      for (const JobId& each : missing)
        tasks.push_back({.engine = "sge",
                         .job = to_string(each),
                         .user = known->user,
                         .name = known->name,
                         .outcome = unaccounted()});
      return tasks;
    }
  }

  static Outcome unaccounted() {
    if (has_accounting()) return {.state = JobState::kCancelled, .reason = "it left the queue without having run"};
    return {.reason = "it has left the queue, and this host has no accounting file that says how"};
  }

  static std::vector<JobId> missing_from(const std::vector<Record>& tasks, const JobId& id,
                                         const std::optional<JobDetails>& known) {
    if (id.task || !known || known->tasks.empty()) return tasks.empty() ? std::vector{id} : std::vector<JobId>();
    Indices indices = expand(known->tasks);
    for (const Record& task : tasks) indices.erase(to_number<std::uint32_t>(cut(task.job, '_').second).value_or(0));
    std::vector<JobId> missing;
    for (const std::uint32_t index : indices) missing.push_back({.number = id.number, .task = index});
    return missing;
  }

  std::optional<JobDetails> known_of(JobNumber job) { return seen_.contains(job) ? seen_[job] : recall_job(job); }

  Result<queue::Tail> output_of(const Record& task, Stream stream) override {
    const JobDetails usual{
        .folder = sys::exists(fmt::format("{}.o{}", task.name, task.job)) ? TRY(sys::working_folder()) : ""};
    return output_file(task, known_of(TRY(parse_job_id(task.job)).number).value_or(usual), stream);
  }

  Result<std::vector<QueueEntry>> entries_of(const std::string& user) override { return list_queue(home(), user); }

  // Jobs may submit more jobs.
  Result<Tally> wait_for_all_mine(const Vigil& vigil) override {
    Tally total;
    for (std::set<JobNumber> done;;) {
      std::vector<JobNumber> numbers = unreported_jobs();
      for (const formats::sge::ListedJob& job : TRY(list_jobs(own_name()))) numbers.push_back(job.entry.id.number);
      std::vector<JobId> jobs;
      for (const JobNumber number : numbers) {
        if (!is_this_job({.number = number}) && done.insert(number).second) jobs.push_back({.number = number});
      }
      if (jobs.empty() || total.is_partial) return total;
      total.add(TRY(wait_for(jobs, vigil)));
    }
  }

  void note_waited(const JobId& id) override {
    if (!id.task) mark_reported(id.number);
  }

  [[nodiscard]] bool is_this_job(const JobId& id) const override {
    return id.task ? to_string(id) == sys::variable("BERTH_JOB_ID") : to_string(id) == sys::variable("JOB_ID");
  }

  std::string cluster() override { return cluster_name(); }
  std::string isolation() override { return cards().value_or(std::vector<GpuStatus>()).empty() ? "none" : "cgroup"; }
  Result<Explanation> explain_pending(const Record& task) override { return explain_waiting(home(), task); }

  std::map<JobNumber, JobDetails> seen_;
  bool has_told_of_doubt_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_engine(const EngineEntry& entry, queue::Home home) {
  return std::make_unique<SgeEngine>(entry, std::move(home));
}

}  // namespace berth::engines::sge
