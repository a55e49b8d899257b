#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/codec.h"
#include "base/result.h"
#include "base/size.h"
#include "base/text.h"
#include "base/time.h"
#include "model/array.h"
#include "model/fraction.h"
#include "model/job.h"
#include "model/notices.h"
#include "model/policy.h"
#include "model/sweep.h"

namespace berth {

// What one task needs of a node. Zero and empty mean "not asked for".
struct Resources {
  std::uint32_t gpus = 0;
  std::string gpu_type;
  Bytes gpu_memory = 0;  // Of the smallest acceptable card.
  std::uint32_t cpus = 0;
  Bytes memory = 0;
  Bytes gpu_share = 0;  // Of each card, which other jobs that state one may have too.
  // A share that is stated as a part of a card. The local queue turns it into `gpu_share` when it admits the job.
  Fraction gpu_share_part;
  BERTH_FIELDS(gpus, gpu_type, gpu_memory, cpus, memory, gpu_share, gpu_share_part)

  auto operator<=>(const Resources&) const = default;
  [[nodiscard]] bool shares_cards() const { return gpu_share > 0 || gpu_share_part != Fraction(); }
  // CPUs count only when asked for, so four GPU jobs run on two cores. A job without a GPU counts one.
  [[nodiscard]] std::uint32_t counted_cpus() const { return cpus == 0 && gpus == 0 ? 1 : cpus; }
};

struct Dependency {
  enum class Kind : std::uint8_t { kOk, kNotOk, kAny, kStarted };
  Kind kind = Kind::kOk;
  JobId job;
  BERTH_FIELDS(kind, job)
};

// "afterok:12", as Slurm writes it.
std::string to_string(const Dependency& dependency);

enum class Stream : std::uint8_t { kOutput, kErrors };

// File name patterns. An empty one leaves the choice to the engine; errors then follow the output.
struct Streams {
  std::string output;
  std::string error;
  std::string input;
  bool append = false;
  BERTH_FIELDS(output, error, input, append)
};

// kFull is kBoth, and also the script's children. These are stored by number: append only.
enum class SignalScope : std::uint8_t { kSteps, kScript, kBoth, kFull };

// A signal before the time limit.
struct Warning {
  int signal = 0;
  Seconds before{};
  SignalScope scope = SignalScope::kSteps;
  BERTH_FIELDS(signal, before, scope)
};

enum class Requeue : std::uint8_t { kOnRequest, kNever, kAlsoAfterFaults };

// The first members of a request's labels, which go into the job's records.
struct ChargedTo {
  std::string partition;
  std::string account;
  BERTH_FIELDS(partition, account)
};

struct Request {
  Resources resources;
  bool states_gpus = false;  // To a step, "--gpus 0" means none and silence means all.
  std::uint32_t nodes = 1;
  std::optional<Seconds> time_limit;
  std::optional<Array> array;
  std::vector<Dependency> after;
  bool singleton = false;  // Also waits for its owner's earlier jobs of the same name.
  bool hold = false;
  std::string name;
  Streams streams;
  std::string folder;               // Where it runs. Empty for where it was submitted.
  std::uint32_t cpus_per_task = 0;  // As stated, for scripts that read SLURM_CPUS_PER_TASK.
  std::optional<Time> begin;
  std::optional<Warning> warning;
  Requeue requeue = Requeue::kOnRequest;
  bool exclusive = false;     // It gets the whole machine.
  std::int32_t priority = 0;  // Among its owner's jobs.
  std::string labels;  // The queue keeps these bytes for whoever submitted the job, and reads only ChargedTo from them.
  Notices notices;
  std::optional<bool> preemptible;  // If it does not say, its owner's policy decides.
  // The rest is for commands, and the local queue never gets it.
  std::uint32_t tasks = 1;
  std::string exports;
  Strings passed_on;  // Options that berth does not read, as "--partition=gpu".
  // The steps that berth's srun starts take these two over.
  std::string gpu_binding;
  bool overcommits = false;
  bool is_shell = false;
  bool inherits_limits = true;  // The job gets the soft resource limits of the process that submits it.
  BERTH_FIELDS(resources, states_gpus, nodes, time_limit, array, after, singleton, hold, name, streams, folder,
               cpus_per_task, begin, warning, requeue, exclusive, priority, labels, notices, preemptible)

  [[nodiscard]] bool has_dependencies() const { return singleton || !after.empty(); }
};

// What a job runs, and the surroundings that it takes from its submitter.
struct Work {
  Strings argv;                       // For a script: the interpreter and its option, then the script's own arguments.
  std::string script;                 // A copy, so that editing the file does not change a waiting job.
  std::uint32_t script_position = 0;  // Where in argv the script's file name goes.
  Strings environment;
  std::string submit_folder;
  std::uint32_t umask = 0;
  std::vector<std::uint64_t> limits;
  std::string title;             // What to call a job that is given no name. It is never stored.
  bool slurm_variables = false;  // It was written for sbatch, and gets SLURM_JOB_ID and the like.
  std::string script_path;       // Where the script was read from, if that was a file.
  Sweep sweep;
  // If the job runs only some tasks of an earlier array again, this is how many that had. A task that works out its
  // share from their count then does the same part as before.
  std::uint32_t whole_array_size = 0;
  std::string tmux_folder;  // For a detached shell, the folder of its socket.
  BERTH_FIELDS(argv, script, script_position, environment, submit_folder, umask, limits, slurm_variables, script_path,
               sweep, whole_array_size, tmux_folder)
};

// All that it takes to submit a job again.
struct Submission {
  Request request;
  Work work;
  std::uint32_t uid = 0;  // Its owner.
  bool had_terminal = false;
  BERTH_FIELDS(request, work, uid, had_terminal)
};

constexpr Bytes kLargestScript = 4 * kMiB;
constexpr Bytes kLargestEnvironment = kMiB;
constexpr Bytes kLargestCommand = kMiB;
constexpr std::size_t kLongestName = 256;
constexpr std::size_t kLongestPath = 4095;
constexpr std::size_t kMostDependencies = 10'000;

// Refuses what is malformed or over one of the limits above.
Result<> validate(const Request& request, const Work& work);

}  // namespace berth
