#include "prove/trial_runner.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/signals.h"
#include "sys/spawn.h"
#include "sys/terminal.h"
#include "sys/users.h"
#include "sys/waiting.h"

namespace berth::prove {
namespace {

// Of a cluster's folders, the one where its jobs would write their output is the likeliest to be shared.
Result<std::string> make_proof_folder(bool is_local) {
  const std::string temporary = sys::variable("TMPDIR").empty() ? "/tmp" : sys::variable("TMPDIR");
  const std::string parent = sys::resolve_path(TRY(sys::working_folder()), is_local ? temporary : "");
  std::string folder = sys::resolve_path(parent, "berth-prove.XXXXXX");
  if (::mkdtemp(folder.data()) != nullptr) return folder;
  return os_error(errno, "make a folder in", parent)
      .help(is_local ? "set TMPDIR to another" : "run this in a folder that you can write and that the nodes share");
}

void remove_proof_folder(const std::string& folder) {
  for (const std::string& name : sys::list_folder(folder)) ::unlink(sys::resolve_path(folder, name).c_str());
  if (::rmdir(folder.c_str()) != 0) sys::tell(os_error(errno, "remove", folder).error());
}

std::string output_name(std::size_t place) { return fmt::format("{}.out", place); }

class TrialRunner {
 public:
  TrialRunner(engines::Engine& engine, const Submit& submit, std::vector<Trial>& trials, std::string folder,
              const sys::Fd& signals)
      : engine_(engine), submit_(submit), trials_(trials), folder_(std::move(folder)), signals_(signals) {}

  // The job with two cards comes afterwards, so that it cannot keep a card from the others.
  void run() {
    Result<> outcome = run_together([](const Trial& trial) { return trial.cards < 2; });
    if (outcome) outcome = run_together([](const Trial& trial) { return trial.cards >= 2; });
    if (!outcome) abandon(outcome.error());
    collect_records();
  }

 private:
  struct Progress {
    Strings queued;  // The proof's jobs that the engine still lists.
    std::size_t waiting = 0;
    std::size_t observing = 0;  // Running, and not yet done with their cards.
    std::size_t observed = 0;

    bool operator==(const Progress&) const = default;
  };

  Result<> run_together(bool (*is_chosen)(const Trial&)) {
    for (std::size_t place = 0; place < trials_.size(); ++place) {
      TRY(pause(Millis(0)));
      if (is_chosen(trials_[place])) submit(place);
    }
    return await_jobs();
  }

  void submit(std::size_t place) {
    Trial& trial = trials_[place];
    std::vector<GivenOption> options = {
        {"name", "berth-prove"}, {"time", "5"}, {"chdir", folder_}, {"output", output_name(place)}};
    if (trial.cards > 0) options.push_back({"gpus", std::to_string(trial.cards)});
    if (!trial.gpu_type.empty()) options.push_back({"gpu-type", trial.gpu_type});
    if (!trial.host.empty()) options.push_back({"nodelist", trial.host});
    const Result<std::string> job =
        submit_(std::move(options), {sys::own_program_path(), kObserveVerb, folder_, std::to_string(place),
                                     std::to_string(trial.cards), std::string(engine_.name())});
    if (job) {
      trial.job = *job;
    } else {
      trial.problem = "it was refused: " + job.error().message;
    }
  }

  // Fails if an interrupt comes first.
  [[nodiscard]] Result<> pause(Millis delay) const {
    if (!sys::wait_readable(signals_.get(), sys::deadline_in(delay))) return {};
    sys::drain(signals_);
    return fail("the proof was interrupted");
  }

  void read_observations() {
    static_cast<void>(sys::list_folder(folder_));  // NFS then forgets which files were missing.
    for (std::size_t place = 0; place < trials_.size(); ++place) {
      if (trials_[place].seen) continue;
      if (const Result<std::string> bytes = sys::read_file(observation_file(folder_, place)))
        trials_[place].seen = decode<Observation>(*bytes);
    }
  }

  Result<Progress> check_progress() {
    std::string warnings;  // Each listing repeats the queue's warnings, which are about other jobs.
    const sys::ToldInto unsaid(warnings);
    const engines::QueueListing listing = TRY(engine_.queue(sys::user_name(::geteuid()), std::nullopt));
    read_observations();
    Progress progress;
    for (const QueueEntry& entry : listing.entries) {
      const auto trial = std::ranges::find(trials_, to_string(entry.id), &Trial::job);
      if (trial == trials_.end()) continue;
      progress.queued.push_back(trial->job);
      if (entry.state == JobState::kPending) {
        ++progress.waiting;
      } else if (!trial->seen) {
        ++progress.observing;
      } else if (trial->cards == 1) {
        ++progress.observed;
      }
    }
    return progress;
  }

  // Jobs with one card keep it until all of them have one. They also let go when no more are starting, as under a limit
  // on a user's cards.
  Result<> await_jobs() {
    const Seconds start_within(engine_.runs_jobs_here() ? 3 : 30);
    const Millis longest_pause(engine_.runs_jobs_here() ? 250 : 5000);
    Progress last;
    sys::Instant stalled_at = sys::deadline_in(start_within);
    for (Millis delay{50};; delay = std::min(delay * 5 / 4, longest_pause)) {
      const Progress now = TRY(check_progress());
      if (now.queued.empty()) return {};
      if (std::exchange(last, now) != now) {
        stalled_at = sys::deadline_in(start_within);
        delay = Millis(50);
      }
      const bool is_stalled = now.observing == 0 && now.waiting > 0 && sys::steady_now() > stalled_at;
      if (now.observed > 0 && now.observing == 0 && (now.waiting == 0 || is_stalled)) {
        TRY(release_cards());
      } else if (is_stalled && !std::exchange(told_of_waiting_, true)) {
        sys::tell({.message = fmt::format("waiting for the turn of job {}", join(now.queued, ", ")),
                   .help = "`berth why JOB` says what for; Ctrl-C cancels the rest, and shows what has been proved"});
      }
      TRY(pause(delay));
    }
  }

  [[nodiscard]] Result<> release_cards() const {
    return sys::open_file(sys::resolve_path(folder_, kReleaseFile), O_WRONLY | O_CREAT).map([](const sys::Fd&) {});
  }

  // Ends the jobs, and gives them a little time to go, so that none writes into the folder as it is removed.
  void abandon(const Error& why) {
    static_cast<void>(release_cards());
    read_observations();
    Strings unfinished;
    for (Trial& trial : trials_) {
      if (trial.seen || !trial.problem.empty()) continue;
      trial.problem = why.message;
      if (!trial.job.empty()) unfinished.push_back(trial.job);
    }
    // With no ids, this would cancel all of the user's jobs.
    if (!unfinished.empty()) {
      if (const Result<bool> cancelled = engine_.change(JobAction::kCancel, unfinished); !cancelled)
        sys::tell(Failure(cancelled.error()).in("cannot cancel job " + join(unfinished, ", ")).error());
    }
    for (const sys::Instant deadline = sys::deadline_in(Seconds(30)); sys::steady_now() < deadline;) {
      const Result<Progress> progress = check_progress();
      if (!progress || progress->queued.empty()) return;
      if (!pause(Millis(250))) break;
    }
    has_left_jobs_ = true;
  }

  [[nodiscard]] std::string why_nothing_was_seen(std::size_t place, const Tally& tally) const {
    const auto ended = std::ranges::find(tally.examples, trials_[place].job, &Record::job);
    const std::string outcome = ended == tally.examples.end() ? "over" : describe(ended->outcome);
    const Result<std::string> output = sys::read_file(sys::resolve_path(folder_, output_name(place)));
    if (!output)
      return fmt::format("it is {}, and left no file in {}; does its node have that folder?", outcome, folder_);
    if (trim(*output).empty()) return fmt::format("it is {}, and said nothing", outcome);
    return fmt::format("it is {}, and said: {}", outcome, shorten(trim(*output), 300));
  }

  void collect_records() {
    Strings jobs;
    for (const Trial& trial : trials_) {
      if (!trial.job.empty()) jobs.push_back(trial.job);
    }
    // With no ids, this would wait for all of the user's jobs. It also keeps these out of a later `berth wait`.
    const Tally tally = jobs.empty() || has_left_jobs_ ? Tally() : engine_.wait(jobs, {}).value_or(Tally());
    read_observations();
    const Result<> flushed = engine_.flush_history();
    for (std::size_t place = 0; place < trials_.size(); ++place) {
      Trial& trial = trials_[place];
      if (!trial.seen) {
        if (trial.problem.empty()) trial.problem = why_nothing_was_seen(place, tally);
        continue;
      }
      const std::optional<Record>& on_node = trial.seen->record_on_node;
      // An engine may know a node by another name than the node's own.
      const std::string& host = on_node ? on_node->host : trial.seen->host;
      const Result<std::optional<Record>> stored =
          flushed.and_then([&] { return find_record(engine_.name(), trial.job, host, begun_); });
      if (!stored) trial.record_problem = stored.error().message;
      trial.record = stored && *stored ? *stored : on_node;
    }
  }

  engines::Engine& engine_;
  const Submit& submit_;
  std::vector<Trial>& trials_;
  std::string folder_;
  const sys::Fd& signals_;
  Time begun_ = sys::now() - Seconds(300);  // The nodes' clocks may be behind.
  bool told_of_waiting_ = false;
  bool has_left_jobs_ = false;
};

Result<std::vector<GpuStatus>> cards_on(engines::Engine& engine, const Strings& hosts) {
  std::vector<GpuStatus> cards = TRY(engine.gpus());
  if (!hosts.empty())
    std::erase_if(cards, [&](const GpuStatus& card) { return std::ranges::count(hosts, card.gpu.host) == 0; });
  return cards;
}

}  // namespace

Result<Proof> run_proof(engines::Engine& engine, const Submit& submit, const Strings& hosts) {
  Proof proof{.status = {.engine = std::string(engine.name())}, .is_cluster = !engine.runs_jobs_here()};
  proof.cards_before = TRY(cards_on(engine, hosts));
  proof.trials = plan_trials(proof.cards_before, proof.is_cluster);
  if (proof.trials.empty()) return proof;
  proof.status = TRY(engine.status());

  std::vector<int> interrupts = {SIGINT, SIGTERM, SIGHUP};
  std::erase_if(interrupts, sys::is_ignored);
  const sys::Fd signals = TRY(sys::catch_signals(interrupts));
  const std::string folder = TRY(make_proof_folder(engine.runs_jobs_here()));
  TrialRunner(engine, submit, proof.trials, folder, signals).run();
  remove_proof_folder(folder);
  proof.cards_after = cards_on(engine, hosts).value_or(proof.cards_before);
  return proof;
}

}  // namespace berth::prove
