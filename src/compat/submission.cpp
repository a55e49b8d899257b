#include "compat/submission.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "compat/commands.h"
#include "requests/inheritance.h"
#include "requests/labels.h"
#include "requests/request_options.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/limits.h"
#include "sys/spawn.h"
#include "sys/users.h"

namespace berth::compat {
namespace {

void set_if(Strings& environment, std::string_view name, const formats::slurm::Count& count) {
  if (count) sys::set_variable(environment, name, std::to_string(*count));
}

void describe_array(const Array& array, Strings& environment) {
  const Indices indices = expand(array.ranges);
  set_if(environment, "SLURM_ARRAY_TASK_MIN", *indices.begin());
  set_if(environment, "SLURM_ARRAY_TASK_MAX", *indices.rbegin());
  set_if(environment, "SLURM_ARRAY_TASK_STEP", array.ranges.size() == 1 ? array.ranges[0].step : 1);
}

}  // namespace

std::vector<GivenOption> options_in_environment(std::string_view prefix) {
  std::vector<GivenOption> options;
  for (const requests::OptionRow& row : requests::option_table()) {
    if (row.variable.suffix.empty()) continue;
    const std::string value = sys::variable(fmt::format("{}_{}", prefix, row.variable.suffix).c_str());
    if (value.empty()) continue;
    const auto place = row.variable.is_read_first ? options.begin() : options.end();
    options.insert(place, {.name = row.option.name, .value = value});
  }
  return options;
}

Result<Asked> read_options(Arguments arguments, requests::Command command) {
  requests::RequestBuilder builder(requests::Dialect::kLocal);
  for (const GivenOption& option : arguments.options) {
    const requests::OptionRow* const row = requests::find_row(option.name);
    if (row == nullptr || !row->taken_by.has(command)) return unsupported(option.name);
    if (!row->left_to.has(command)) TRY(builder.apply(option));
  }
  Asked asked{.shape = builder.shape(), .arguments = std::move(arguments)};
  asked.request = TRY(builder.finish());
  if (asked.request.nodes > 1)
    return fail("{} nodes were asked for, and this queue has one machine", asked.request.nodes)
        .help("for several, install Slurm; berth runs on it with --engine slurm");
  return asked;
}

void drop_enclosing_job(Strings& environment) {
  if (!sys::find_variable(environment, "SLURM_JOB_ID").empty())
    std::erase_if(environment, [](const std::string& each) {
      return each.starts_with("SLURM_") && !is_among(cut(each, '=').first, "SLURM_CONF SLURM_TIME_FORMAT");
    });
}

void describe_job(const Asked& asked, Strings& environment) {
  drop_enclosing_job(environment);
  const auto set = [&](std::string_view names, std::string_view value) {
    for (const std::string_view name : words(value.empty() ? "" : names))
      sys::set_variable(environment, fmt::format("SLURM_{}", name), value);
  };
  const auto given = [&](std::string_view name) { return asked.arguments.last(name).value_or(""); };
  const formats::slurm::Shape& shape = asked.shape;
  const std::string tasks = std::to_string(asked.request.tasks);
  sys::set_variable(environment, "SLURMD_NODENAME", sys::host_name());
  set("JOB_NODELIST NODELIST SUBMIT_HOST", sys::host_name());
  set("CLUSTER_NAME", kCluster);
  set("JOB_NUM_NODES NNODES", "1");
  set("JOB_PARTITION", given("partition").empty() ? kPartition : cut(given("partition"), ',').first);
  set("JOB_ACCOUNT", given("account"));
  set("JOB_QOS", given("qos"));
  set("JOB_UID", std::to_string(::geteuid()));
  set("JOB_GID", std::to_string(::getegid()));
  set("JOB_USER", sys::user_name(::geteuid()));
  set("JOB_DEPENDENCY", given("dependency"));
  set("TASKS_PER_NODE", tasks);
  // Lightning takes this for a sign that srun starts its processes.
  set("NTASKS NPROCS", shape.tasks || shape.tasks_per_node || shape.tasks_per_gpu ? tasks : "");
  set("GPUS", given("gpus"));
  set("GPUS_PER_NODE", given("gpus-per-node"));
  set("GPUS_PER_TASK", given("gpus-per-task"));
  set("GPU_BIND", given("gpu-bind"));
  set("OVERCOMMIT", asked.request.overcommits ? "1" : "");
  set_if(environment, "SLURM_NTASKS_PER_NODE", shape.tasks_per_node);
  set_if(environment, "SLURM_NTASKS_PER_GPU", shape.tasks_per_gpu);
  set_if(environment, "SLURM_CPUS_PER_GPU", shape.cpus_per_gpu);
  for (const auto& [name, size] : {std::pair("MEM_PER_NODE", shape.memory),
                                   {"MEM_PER_CPU", shape.memory_per_cpu},
                                   {"MEM_PER_GPU", shape.memory_per_gpu}})
    set(name, size ? std::to_string(*size / kMiB) : "");
  set("OPEN_MODE", given("open-mode").substr(0, 1));
  if (asked.request.array) describe_array(*asked.request.array, environment);
}

Result<queue::Submit> submission_of(const queue::Client& client, Asked asked, Work work, const std::string& command,
                                    bool is_batch) {
  Request& request = asked.request;
  work.slurm_variables = true;
  work.submit_folder = TRY(sys::working_folder());
  work.umask = ::umask(0);
  ::umask(work.umask);
  requests::Inheritance inherited =
      requests::inherited_by(request, {.environment = sys::current_environment(), .limits = sys::soft_limits()});
  work.limits = std::move(inherited.limits);
  Strings environment = std::move(inherited.environment);
  describe_job(asked, environment);
  sys::set_variables(environment, work.environment);
  work.environment = std::move(environment);

  const auto given = [&](std::string_view name) {
    return shorten(asked.arguments.last(name).value_or(""), requests::Labels::kLongestText);
  };
  const formats::slurm::Shape& shape = asked.shape;
  request.labels = encode(requests::Labels{
      .partition = given("partition"),
      .account = given("account"),
      .qos = given("qos"),
      .comment = given("comment"),
      .features = given("constraint"),
      .wckey = given("wckey"),
      .command = shorten(command, requests::Labels::kLongestText),
      .folder = request.folder.empty() ? work.submit_folder : sys::resolve_path(work.submit_folder, request.folder),
      .streams = request.streams,
      .tasks = request.tasks,
      .cpus_per_task = request.cpus_per_task,
      .memory_per_cpu = shape.memory_per_cpu.value_or(0),
      .is_batch = is_batch,
      .gpus_are_per_node = !asked.arguments.has("gpus") && !shape.gpus_per_task});
  TRY(validate(request, work));
  return client.submission(std::move(request), std::move(work));
}

}  // namespace berth::compat
