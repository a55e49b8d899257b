#include "requests/request_options.h"

#include <algorithm>

#include "formats/slurm/values.h"

namespace berth::requests {
namespace {

Options resource_options() {
  return {
      {"gpus", 'G', "N", "GPUs for the job, or TYPE:N (default 0)"},
      {"gpu-type", 0, "TYPE", "only cards whose model has these words, such as a100"},
      {"gpu-mem", 0, "SIZE", "only cards with at least this much memory, such as 40G"},
      {"gpu-share", 0, "SIZE", "take only this much of a card, and share it with jobs that do likewise"},
      {"cpus", 0, "N", "CPUs to set aside"},
      {"mem", 0, "SIZE", "memory to set aside, and the job's limit"},
      {"gres", 0, "LIST"},
      {"gpus-per-node", 0, "N"},
      {"gpus-per-task", 0, "N"},
      {"cpus-per-task", 'c', "N"},
      {"cpus-per-gpu", 0, "N"},
      {"mem-per-cpu", 0, "SIZE"},
      {"mem-per-gpu", 0, "SIZE"},
      {"ntasks", 'n', "N"},
      {"ntasks-per-node", 0, "N"},
      {"tasks-per-node", 0, "N"},
      {"ntasks-per-gpu", 0, "N"},
  };
}

Options other_options() {
  return {
      {"time", 't', "TIME", "time limit: 90 (minutes), 1:30:00, 90s, 2h"},
      {"array", 'a', "INDICES", "one task for each index: 0-99, or 0-99%4 for four at a time"},
      {"after", 0, "JOB", "wait until JOB has completed; also afterany:JOB, afternotok:JOB"},
      {"hold", 'H', "", "do not start until released"},
      {"begin", 'b', "TIME", "do not start before: 22:00, now+2hours, 2026-03-02T09:15"},
      {"priority", 0, "N", "go ahead of your own jobs that have a lower one (default 0)"},
      {"signal", 0, "SIG@SECONDS", "warn the job so long before its time limit: USR1@120"},
      {"name", 0, "NAME", "the name shown in the queue and in history"},
      {"output", 'o', "FILE", "write output here; %j is the job id, %a the array index"},
      {"error", 'e', "FILE", "write standard error here instead"},
      {"chdir", 'D', "DIR", "run in this folder"},
      {"nodes", 'N', "N", "machines; the local queue has one"},
      {"engine", 0, "ENGINE", "local, slurm or sge (default the one that this host is configured for)"},
      {"job-name", 'J', "NAME"},
      {"dependency", 'd', "LIST"},
      {"input", 'i', "FILE"},
      {"open-mode", 0, "MODE"},
      {"export", 0, "LIST"},
      {"nice", 0, "[N]"},
      {"requeue"},
      {"no-requeue"},
      {"exclusive", 0, "[KIND]"},
  };
}

// These choose among a cluster's nodes, accounts and services, and do not change what runs.
Options cluster_only_options() {
  return {
      {"partition", 'p', "NAME"},  {"account", 'A', "NAME"},
      {"qos", 'q', "NAME"},        {"constraint", 'C', "LIST"},
      {"clusters", 'M', "LIST"},   {"nodelist", 'w', "LIST"},
      {"exclude", 'x', "LIST"},    {"reservation", 0, "NAME"},
      {"wckey", 0, "NAME"},        {"comment", 0, "TEXT"},
      {"mail-type", 0, "LIST"},    {"mail-user", 0, "ADDRESS"},
      {"licenses", 'L', "LIST"},   {"hint", 0, "HINT"},
      {"gres-flags", 0, "LIST"},   {"distribution", 'm', "KIND"},
      {"tmp", 0, "SIZE"},          {"threads-per-core", 0, "N"},
      {"time-min", 0, "TIME"},     {"kill-on-invalid-dep", 0, "YES"},
      {"oversubscribe", 's'},      {"parsable"},
      {"ntasks-per-core", 0, "N"},
  };
}

// These would change what runs or when, so they are refused rather than ignored.
Options unsupported_options() {
  return {
      {"deadline", 0, "TIME"},    {"wrap", 0, "COMMAND"},        {"wait", 'W'},
      {"gpu-bind", 0, "KIND"},    {"gpu-freq", 0, "LIST"},       {"gpus-per-socket", 0, "N"},
      {"export-file", 0, "FILE"}, {"get-user-env", 0, "[MODE]"}, {"container", 0, "PATH"},
  };
}

bool lists(const Options& table, std::string_view name) { return std::ranges::count(table, name, &Option::name) > 0; }

Result<Dependency::Kind> parse_dependency_kind(std::string_view word) {
  if (word == "afterok") return Dependency::Kind::kOk;
  if (word == "afternotok") return Dependency::Kind::kNotOk;
  if (word == "afterany") return Dependency::Kind::kAny;
  if (word == "after") return Dependency::Kind::kStarted;
  return bad_input("{} is not a kind of dependency that berth has", quote(word))
      .help("give a job id, or afterok:JOB, afterany:JOB, afternotok:JOB, after:JOB or singleton");
}

// "12,13", "afterok:12:13,afterany:14", "singleton". A bare id is of the kind `usual`.
Result<> add_dependencies(std::string_view text, Dependency::Kind usual, Request& request) {
  if (text.find_first_of("?+") != std::string_view::npos)
    return bad_input("dependencies with '?' or '+' are not supported");
  for (const std::string_view item : split(text, ',')) {
    if (item == "singleton") {
      request.singleton = true;
      continue;
    }
    const bool has_kind = !item.empty() && !is_digits(item.substr(0, 1));
    const auto [word, jobs] = cut(item, ':');
    Dependency::Kind kind = usual;
    if (has_kind) kind = TRY(parse_dependency_kind(word));
    for (const std::string_view job : split(has_kind ? jobs : item, ':')) {
      const JobId id = TRY(parse_job_id(job));
      request.after.push_back({.kind = kind, .job = id});
    }
  }
  return {};
}

Result<> apply_scheduling(std::string_view name, const std::string& value, Request& request) {
  if (name == "begin")
    request.begin =
        TRY(formats::slurm::parse_begin(value, std::chrono::floor<Seconds>(std::chrono::system_clock::now())));
  if (name == "signal") request.warning = TRY(formats::slurm::parse_warning(value));
  if (name.ends_with("requeue")) request.requeue = name == "requeue" ? Requeue::kAlsoAfterFaults : Requeue::kNever;
  if (name == "exclusive" && !value.empty()) return fail("only a plain --exclusive is supported");
  if (name == "exclusive") request.exclusive = true;
  if (!is_among(name, "priority nice")) return {};
  const auto number = to_number<std::int32_t>(value.empty() && name == "nice" ? "100" : value);
  if (!number || *number == INT32_MIN) return bad_input("{} is not a whole number", quote(value));
  request.priority = name == "nice" ? -*number : *number;
  return {};
}

}  // namespace

const Options& request_options() {
  static const Options table = resource_options() + other_options() + cluster_only_options() + unsupported_options();
  return table;
}

Result<Request> cluster_request(const std::vector<GivenOption>& options) {
  RequestBuilder builder;
  Strings passed_on;
  // Beside berth's own ways to ask for GPUs it is one of them, since Slurm takes only one of it and --gres.
  const bool owns_gpus_per_node = std::ranges::any_of(
      options, [](const GivenOption& each) { return is_among(each.name, "gpus gpu-type gpu-mem"); });
  for (const GivenOption& option : options) {
    // Slurm has meanings for 0 that a Request cannot hold.
    const bool is_zero = is_among(option.name, "mem time") && is_among(lower(option.value), "0 unlimited infinite");
    const bool is_own = (is_among(option.name, "gpus gpu-type gpu-mem cpus mem time after name engine") && !is_zero) ||
                        (option.name == "gpus-per-node" && owns_gpus_per_node);
    if (option.name == "gpu-share")
      return fail("--gpu-share is not supported on Slurm").help("where the site has shards, ask for --gres=shard:N");
    if (is_own || option.name == "nodes") TRY(builder.apply(option));
    if (!is_own && lists(request_options(), option.name))
      passed_on.push_back(fmt::format("--{}{}{}", option.name, option.value.empty() ? "" : "=", option.value));
  }
  Request request = TRY(builder.finish());
  request.passed_on = std::move(passed_on);
  return request;
}

Result<> RequestBuilder::apply(const GivenOption& option) {
  const std::string flag = fmt::format("--{}", option.name);
  if (lists(resource_options(), option.name)) return in_context(flag, apply_resource(option.name, option.value));
  if (lists(other_options(), option.name)) return in_context(flag, apply_other(option.name, option.value));
  if (lists(unsupported_options(), option.name)) {
    return fail("{} is not supported", flag).help("it would change what runs, so berth does not ignore it; remove it");
  }
  if (lists(cluster_only_options(), option.name)) {
    std::erase_if(request_.passed_on, [&](const std::string& each) { return cut(each, '=').first == flag; });
    request_.passed_on.push_back(flag + "=" + option.value);
  }
  return {};
}

Result<> RequestBuilder::apply_resource(std::string_view name, const std::string& value) {
  if (name == "gres" && contains(value, "$")) {
    return bad_input("{} holds a variable, and #SBATCH lines expand none", quote(value))
        .help("give the option on the command line");
  }
  if (name == "gpu-type") request_.resources.gpu_type = value;
  if (name == "gpu-mem") request_.resources.gpu_memory = TRY(parse_size(value));
  if (name == "gpu-share") request_.resources.gpu_share = TRY(parse_size(value));
  if (name == "gpu-share" && request_.resources.gpu_share == 0) return bad_input("the share is nothing");
  if (name.starts_with("cpus")) cpus_ = name == "cpus" ? TRY(formats::slurm::parse_count(value, 1)) : 0;
  // Slurm's --gpus counts the whole job's, and berth's counts each node's.
  TRY(shape_.apply(name == "gpus" ? "gpus-per-node" : name, value));
  if (shape_.other_gres.empty() && (!name.starts_with("gpus") || !contains(value, ","))) return {};
  return bad_input("{} is not a request for one kind of GPU", quote(value)).help("write gpu:N or gpu:TYPE:N");
}

Result<> RequestBuilder::apply_other(std::string_view name, const std::string& value) {
  if (name == "after") return add_dependencies(value, Dependency::Kind::kOk, request_);
  if (name == "dependency") {
    request_.after.clear();
    request_.singleton = false;
    return add_dependencies(value, Dependency::Kind::kAny, request_);
  }
  if (is_among(name, "begin priority nice signal requeue no-requeue exclusive"))
    return apply_scheduling(name, value, request_);
  if (name == "open-mode" && value != "append" && value != "truncate") return bad_input("write append or truncate");
  if (name != "hold" && value.empty()) return bad_input("the value is empty");

  if (name == "time") request_.time_limit = TRY(parse_time_limit(value));
  if (name == "array") request_.array = TRY(parse_array(value));
  if (name == "nodes") TRY(shape_.apply(name, value));
  if (name == "hold") request_.hold = true;
  if (name == "export") request_.exports = value;
  if (name == "name" || name == "job-name") request_.name = value;
  if (name == "output") request_.streams.output = value;
  if (name == "error") request_.streams.error = value;
  if (name == "input") request_.streams.input = value;
  if (name == "open-mode") request_.streams.append = value == "append";
  if (name == "chdir") request_.folder = value;
  return {};
}

formats::slurm::Shape RequestBuilder::settled_shape() const {
  formats::slurm::Shape shape = shape_;
  shape.nodes = shape.most_nodes = shape.nodes.value_or(1);  // Of a range, the least will do.
  if (!request_.resources.gpu_type.empty()) shape.gpu_type = request_.resources.gpu_type;
  const bool describes_cards =
      !shape.gpu_type.empty() || request_.resources.gpu_memory > 0 || request_.resources.gpu_share > 0;
  if (shape.tasks && shape.tasks_per_gpu && !shape.gpus_per_node && !shape.gpus_per_task)
    shape.gpus_per_node = shape.gpu_count();
  if (describes_cards && !shape.gpus_per_node && !shape.gpus_per_task) shape.gpus_per_node = 1;
  if (cpus_ > 0) {
    shape.gpus_per_node = shape.gpus_per_task ? shape.gpus_on_node() : shape.gpus_per_node;
    shape.tasks = shape.tasks_per_gpu = shape.cpus_per_gpu = std::nullopt;
    shape.tasks_per_node = 1;
    shape.cpus_per_task = cpus_;
  }
  // Every node gets the share of the fullest.
  shape.tasks_per_node = shape.tasks_on_node();
  shape.nodes = shape.most_nodes = shape.node_count();
  shape.tasks = shape.tasks_per_gpu = std::nullopt;
  return shape;
}

Result<Request> RequestBuilder::finish() const {
  const formats::slurm::Shape shape = settled_shape();
  Request request = request_;
  Resources& resources = request.resources;
  resources = shape.demand().each;
  if (resources.gpus == 0 && (shape.cpus_per_gpu || shape.memory_per_gpu))
    return bad_input("CPUs or memory are asked for per GPU, but no GPU is").help("add --gpus N");
  if (resources.gpus == 0) resources.gpu_type.clear();
  if (resources.gpus > 0) resources.gpu_memory = request_.resources.gpu_memory;
  if (resources.gpus > 0) resources.gpu_share = request_.resources.gpu_share;
  request.tasks =
      shape_.tasks.value_or(cpus_ > 0 ? shape_.tasks_per_node.value_or(1) : shape.tasks_per_node.value_or(1));
  if (!shape.cpus_per_task && !shape.cpus_per_gpu && shape.tasks_per_node == 1U) resources.cpus = 0;
  request.states_gpus = shape.gpus_per_node || shape.gpus_per_task;
  request.nodes = shape_.nodes.value_or(1);
  request.cpus_per_task = shape.cpus_per_task.value_or(0);
  return request;
}

}  // namespace berth::requests
