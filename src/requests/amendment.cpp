#include "requests/amendment.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/codec.h"
#include "base/text.h"
#include "formats/slurm/shape.h"
#include "requests/inheritance.h"
#include "requests/labels.h"
#include "requests/option_table.h"
#include "requests/request_draft.h"
#include "requests/request_options.h"

namespace berth::requests {
namespace {

using GivenOptions = std::vector<GivenOption>;

bool names_any(const GivenOptions& options, std::string_view names) {
  return std::ranges::any_of(options, [&](const GivenOption& option) { return is_among(option.name, names); });
}

bool gives_new_indices(const GivenOptions& options) {
  return std::ranges::any_of(
      options, [](const GivenOption& each) { return each.name == "array" && !each.value.starts_with('%'); });
}

std::string_view option_in(std::string_view passed_on) { return cut(passed_on.substr(2), '=').first; }

// sbatch gets what is passed on after what berth translates, so an earlier option of that kind would win.
void drop_overridden(Strings& passed_on, const GivenOptions& options) {
  std::erase_if(passed_on, [&](const std::string& word) {
    const OptionRow* const row = find_row(option_in(word));
    return names_any(options, option_in(word)) ||
           (row != nullptr && row->subject != Subject::kOther && states(options, row->subject));
  });
}

// Turns the values that are relative to the request into those that `submit` takes.
Result<> make_absolute(GivenOptions& options, const Request& request) {
  const std::optional<Seconds> added = TRY(time_added_by(options));
  if (added && !request.time_limit)
    return fail("--time: the job has no time limit to add to").help("give the whole limit, such as --time 4h");
  if (added && request.time_limit.value_or(Seconds()) + *added <= Seconds(0))
    return bad_input("--time: that would leave the job no time");
  for (GivenOption& option : options) {
    if (option.name == "time" && added)
      option.value = fmt::format("{}s", (request.time_limit.value_or(Seconds()) + *added).count());
    if (option.name != "array" || !option.value.starts_with('%')) continue;
    const std::optional<Array> array = array_of(request);
    if (!array) return fail("--array: the job is not an array");
    option.value = to_string(array->ranges) + option.value;
  }
  std::erase_if(options, [](const GivenOption& option) {
    return is_among(option.name, "after dependency") && (option.value.empty() || option.value == "none");
  });
  return {};
}

// The tasks on one node. The local queue keeps only what they come to in CPUs.
std::uint32_t tasks_in(const Request& request) {
  return std::max(1U, request.resources.cpus / std::max(1U, request.cpus_per_task));
}

// A draft that settles into the request, without what the options are about to state.
RequestDraft draft_of(const Request& request, const GivenOptions& options) {
  RequestDraft draft{.request = request};
  formats::slurm::Shape& shape = draft.shape;
  const Resources& had = request.resources;
  shape.nodes = shape.most_nodes = request.nodes;
  if (!states(options, Subject::kGpuCount) && (had.gpus > 0 || request.states_gpus)) shape.gpus_per_node = had.gpus;
  if (shape.gpus_per_node == 0U && names_any(options, "gpu-type gpu-mem gpu-share")) shape.gpus_per_node.reset();
  if (!states(options, Subject::kTaskCount) && tasks_in(request) > 1) shape.tasks_per_node = tasks_in(request);
  if (request.cpus_per_task > 0) shape.cpus_per_task = request.cpus_per_task;
  if (had.memory > 0) shape.memory = had.memory;
  // The type is put back afterwards, unless an option such as --gpus a100:2 has named another.
  draft.request.resources.gpu_type.clear();
  if (states(options, Subject::kDependencies)) {
    draft.request.after.clear();
    draft.request.singleton = false;
  }
  drop_overridden(draft.request.passed_on, options);
  return draft;
}

// berth's sbatch has put the request into the job's variables, where its srun and many programs read it.
void restate_variables(const GivenOptions& options, const Request& request, Strings& environment) {
  const auto restate = [&](std::string_view names, const std::string& value) {
    const auto is_one = [&](const std::string& each) {
      return each.starts_with("SLURM_") && is_among(cut(each, '=').first.substr(6), names);
    };
    if (value.empty()) std::erase_if(environment, is_one);
    for (std::string& each : environment) {
      if (is_one(each)) each = fmt::format("{}={}", cut(each, '=').first, value);
    }
  };
  const Resources& resources = request.resources;
  if (states(options, Subject::kGpuCount)) {
    restate("GPUS GPUS_PER_NODE", resources.gpus > 0 ? std::to_string(resources.gpus) : "");
    restate("GPUS_PER_TASK NTASKS_PER_GPU", "");
  }
  if (states(options, Subject::kCpus)) restate("CPUS_PER_GPU", "");
  if (states(options, Subject::kMemory)) {
    restate("MEM_PER_NODE", std::to_string(resources.memory / kMiB));
    restate("MEM_PER_CPU MEM_PER_GPU", "");
  }
  if (states(options, Subject::kTaskCount))
    restate("NTASKS NPROCS TASKS_PER_NODE NTASKS_PER_NODE", std::to_string(request.tasks));
  if (states(options, Subject::kDependencies)) restate("JOB_DEPENDENCY", "");
  if (request.array && gives_new_indices(options)) {
    const std::vector<IndexRange>& ranges = request.array->ranges;
    restate("ARRAY_TASK_MIN", std::to_string(ranges.front().first));
    restate("ARRAY_TASK_MAX", std::to_string(*expand(ranges).rbegin()));
    restate("ARRAY_TASK_STEP", std::to_string(ranges.size() == 1 ? ranges.front().step : 1));
  }
}

void restate_labels(const GivenOptions& options, Request& request) {
  if (request.labels.empty() && !names_any(options, "comment")) return;
  Labels labels = decode<Labels>(request.labels).value_or(Labels());
  for (const GivenOption& option : options) {
    if (std::string* const text = labels.text_of(option.name)) *text = shorten(option.value, Labels::kLongestText);
  }
  if (names_any(options, "output error input")) labels.streams = request.streams;
  if (names_any(options, "chdir")) labels.folder = request.folder;
  if (states(options, Subject::kTaskCount)) labels.tasks = request.tasks;
  if (states(options, Subject::kCpus)) labels.cpus_per_task = request.cpus_per_task;
  if (states(options, Subject::kMemory)) labels.memory_per_cpu = 0;
  request.labels = encode(labels);
}

}  // namespace

Result<Strings> amend(Submission& job, std::vector<GivenOption> options, Dialect dialect) {
  const Request& before = job.request;
  // berth does not know a count that only Slurm has read, and would ask for one card.
  if (dialect == Dialect::kSbatch && before.resources.gpus == 0 && names_any(options, "gpu-type gpu-mem") &&
      !states(options, Subject::kGpuCount))
    return bad_input("a type or size of GPU needs a count too").help("add --gpus N");

  const GivenOptions given = options;
  RequestBuilder builder(dialect, draft_of(before, given));
  TRY(make_absolute(options, before));
  for (const GivenOption& option : options) TRY(builder.apply(option, options));
  Request request = TRY(builder.finish());
  if (request.resources.gpus > 0 && request.resources.gpu_type.empty() && !names_any(given, "gpu-type"))
    request.resources.gpu_type = before.resources.gpu_type;
  if (!states(given, Subject::kTaskCount)) request.tasks = before.tasks;
  if (!states(given, Subject::kTaskCount) && !states(given, Subject::kCpus) && !names_any(given, "overcommit"))
    request.resources.cpus = before.resources.cpus;

  Work& work = job.work;
  if (gives_new_indices(given)) work.whole_array_size = 0;
  if (names_any(given, "export propagate")) {
    Inheritance inherited = inherited_by(request, {.environment = work.environment, .limits = work.limits});
    work.environment = std::move(inherited.environment);
    work.limits = std::move(inherited.limits);
  }
  if (dialect == Dialect::kLocal) {
    restate_variables(given, request, work.environment);
    restate_labels(given, request);
  }
  job.request = std::move(request);
  Strings ignored = builder.ignored();
  if (!job.request.labels.empty())
    std::erase_if(ignored, [](const std::string& flag) { return Labels().text_of(option_in(flag)) != nullptr; });
  return ignored;
}

Result<std::optional<Seconds>> time_added_by(const std::vector<GivenOption>& options) {
  std::optional<Seconds> added;
  for (const GivenOption& option : options) {
    if (option.name != "time") continue;
    added.reset();
    if (!option.value.starts_with('+') && !option.value.starts_with('-')) continue;
    const Seconds span = TRY(in_context("--time", parse_duration(std::string_view(option.value).substr(1))));
    added = option.value.starts_with('+') ? span : -span;
  }
  return added;
}

void forget_conditions(Request& request) {
  request.after.clear();
  request.singleton = false;
  request.hold = false;
  request.begin.reset();
  std::erase_if(request.passed_on,
                [](const std::string& word) { return is_among(option_in(word), "dependency hold begin deadline"); });
}

std::optional<std::string> passed_on_value(const Request& request, std::string_view option) {
  std::optional<std::string> last;
  for (const std::string& word : request.passed_on) {
    if (option_in(word) == option) last = cut(word, '=').second;
  }
  return last;
}

std::optional<Array> array_of(const Request& request) {
  const Result<Array> passed_on = parse_array(passed_on_value(request, "array").value_or(""));
  return passed_on ? *passed_on : request.array;
}

void keep_to_tasks(Submission& job, const Indices& tasks, Dialect dialect) {
  Array array = array_of(job.request).value_or(Array());
  if (job.work.whole_array_size == 0)
    job.work.whole_array_size = static_cast<std::uint32_t>(count_indices(array.ranges));
  array.ranges = compress(tasks);
  if (dialect == Dialect::kSbatch) {
    job.request.passed_on.push_back("--array=" + to_string(array));
  } else {
    job.request.array = std::move(array);
  }
}

}  // namespace berth::requests
