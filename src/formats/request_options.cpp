#include "formats/request_options.h"

#include <algorithm>
#include <limits>

namespace berth::formats {
namespace {

Options resource_options() {
  return {
      {"gpus", 'G', "N", "GPUs for the job, or TYPE:N (default 0)"},
      {"gpu-type", 0, "TYPE", "only cards whose model has these words, such as a100"},
      {"gpu-mem", 0, "SIZE", "only cards with at least this much memory, such as 40G"},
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
      {"name", 0, "NAME", "the name shown in the queue and in history"},
      {"output", 'o', "FILE", "write output here; %j is the job id, %a the array index"},
      {"error", 'e', "FILE", "write standard error here instead"},
      {"chdir", 'D', "DIR", "run in this folder"},
      {"nodes", 'N', "N", "machines; the local queue has one"},
      {"engine", 0, "ENGINE", "who schedules the job (default local)"},
      {"job-name", 'J', "NAME"},
      {"dependency", 'd', "LIST"},
      {"input", 'i', "FILE"},
      {"open-mode", 0, "MODE"},
      {"export", 0, "LIST"},
  };
}

// These choose among a cluster's nodes, accounts and services, and do not change what runs.
Options cluster_only_options() {
  return {
      {"partition", 'p', "NAME"},
      {"account", 'A', "NAME"},
      {"qos", 'q', "NAME"},
      {"constraint", 'C', "LIST"},
      {"clusters", 'M', "LIST"},
      {"nodelist", 'w', "LIST"},
      {"exclude", 'x', "LIST"},
      {"reservation", 0, "NAME"},
      {"wckey", 0, "NAME"},
      {"comment", 0, "TEXT"},
      {"mail-type", 0, "LIST"},
      {"mail-user", 0, "ADDRESS"},
      {"priority", 0, "N"},
      {"nice", 0, "[N]"},
      {"licenses", 'L', "LIST"},
      {"requeue"},
      {"no-requeue"},
      {"hint", 0, "HINT"},
      {"gres-flags", 0, "LIST"},
      {"distribution", 'm', "KIND"},
      {"tmp", 0, "SIZE"},
      {"threads-per-core", 0, "N"},
      {"time-min", 0, "TIME"},
      {"kill-on-invalid-dep", 0, "YES"},
      {"oversubscribe", 's'},
      {"parsable"},
      {"ntasks-per-core", 0, "N"},
  };
}

// These would change what runs or when, so they are refused rather than ignored.
Options unsupported_options() {
  return {
      {"gpu-share", 0, "SIZE"},
      {"begin", 'b', "TIME"},
      {"deadline", 0, "TIME"},
      {"signal", 0, "SIGNAL"},
      {"exclusive", 0, "[KIND]"},
      {"wrap", 0, "COMMAND"},
      {"wait", 'W'},
      {"gpu-bind", 0, "KIND"},
      {"gpu-freq", 0, "LIST"},
      {"gpus-per-socket", 0, "N"},
      {"export-file", 0, "FILE"},
      {"get-user-env", 0, "[MODE]"},
      {"container", 0, "PATH"},
  };
}

bool lists(const Options& table, std::string_view name) { return std::ranges::count(table, name, &Option::name) > 0; }

Result<std::uint32_t> parse_count(std::string_view text, std::uint32_t least) {
  const auto count = to_number<std::uint32_t>(text);
  if (!count && is_digits(text)) return bad_input("{} is too large", quote(text));
  if (!count || *count < least) return bad_input("{} is not a whole number of at least {}", quote(text), least);
  return *count;
}

// Saturates, so that an absurd request is refused as too large instead of wrapping round to a small one.
template <class T>
T times(T a, std::uint32_t b) {
  T product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<T>::max() : product;
}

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

}  // namespace

const Options& request_options() {
  static const Options table = resource_options() + other_options() + cluster_only_options() + unsupported_options();
  return table;
}

Result<> RequestBuilder::apply(const GivenOption& option) {
  const std::string flag = fmt::format("--{}", option.name);
  if (lists(resource_options(), option.name)) return in_context(flag, apply_resource(option.name, option.value));
  if (lists(other_options(), option.name)) return in_context(flag, apply_other(option.name, option.value));
  if (lists(unsupported_options(), option.name)) {
    return fail("{} is not supported", flag).help("it would change what runs, so berth does not ignore it; remove it");
  }
  if (lists(cluster_only_options(), option.name) && std::ranges::count(cluster_options_, flag) == 0) {
    cluster_options_.push_back(flag);
  }
  return {};
}

Result<> RequestBuilder::set_gpus(std::string_view text, Per per) {
  const std::size_t colon = text.rfind(':');
  const bool typed = colon != std::string_view::npos;
  (per == Per::kTask ? gpus_per_task_ : gpus_) = TRY(parse_count(typed ? text.substr(colon + 1) : text, 0));
  type_in_count_ = typed ? text.substr(0, colon) : "";
  return {};
}

// "gpu", "gpu:2", "gpu:a100", "gpu:a100:2" or "none".
Result<> RequestBuilder::set_gres(std::string_view text) {
  if (lower(text) == "none") return set_gpus("0", Per::kJob);
  const auto [resource, rest] = cut(text, ':');
  if (resource != "gpu" || rest.find(',') != std::string_view::npos) {
    return bad_input("{} is not a request for one kind of GPU", quote(text)).help("write gpu:N or gpu:TYPE:N");
  }
  if (text == "gpu") return set_gpus("1", Per::kJob);
  if (rest.find('$') != std::string_view::npos) {
    return bad_input("{} holds a variable, and #SBATCH lines expand none", quote(text))
        .help("give the option on the command line");
  }
  const bool only_type =
      rest.find(':') == std::string_view::npos && rest.find_first_not_of("-0123456789") != std::string_view::npos;
  return set_gpus(only_type ? fmt::format("{}:1", rest) : std::string(rest), Per::kJob);
}

Result<> RequestBuilder::set_cpus(std::string_view text, Per per) {
  cpus_ = TRY(parse_count(text, 1));
  cpus_per_ = per;
  return {};
}

Result<> RequestBuilder::set_memory(std::string_view text, Per per) {
  memory_ = TRY(parse_size(text));
  memory_per_ = per;
  return {};
}

Result<> RequestBuilder::apply_resource(std::string_view name, const std::string& value) {
  if (name == "gpus" || name == "gpus-per-node") return set_gpus(value, Per::kJob);
  if (name == "gpus-per-task") return set_gpus(value, Per::kTask);
  if (name == "gres") return set_gres(value);
  if (name == "cpus") return set_cpus(value, Per::kJob);
  if (name == "cpus-per-task") return set_cpus(value, Per::kTask);
  if (name == "cpus-per-gpu") return set_cpus(value, Per::kGpu);
  if (name == "mem") return set_memory(value, Per::kJob);
  if (name == "mem-per-cpu") return set_memory(value, Per::kCpu);
  if (name == "mem-per-gpu") return set_memory(value, Per::kGpu);
  if (name == "gpu-type") {
    request_.resources.gpu_type = value;
  } else if (name == "gpu-mem") {
    request_.resources.gpu_memory = TRY(parse_size(value));
  } else if (name == "ntasks-per-gpu") {
    tasks_per_gpu_ = TRY(parse_count(value, 1));
  } else if (const std::uint32_t tasks = TRY(parse_count(value, 1)); name == "ntasks" || !total_tasks_given_) {
    // As in Slurm, --ntasks outranks --ntasks-per-node.
    tasks_ = tasks;
    total_tasks_given_ = name == "ntasks";
  }
  return {};
}

Result<> RequestBuilder::apply_other(std::string_view name, const std::string& value) {
  if (name == "after") return add_dependencies(value, Dependency::Kind::kOk, request_);
  if (name == "dependency") {
    request_.after.clear();
    request_.singleton = false;
    return add_dependencies(value, Dependency::Kind::kAny, request_);
  }
  if (name == "export" && lower(value) != "all") return fail("only --export=ALL is supported");
  if (name == "open-mode" && value != "append" && value != "truncate") return bad_input("write append or truncate");
  if (name != "hold" && value.empty()) return bad_input("the value is empty");

  if (name == "time") request_.time_limit = TRY(parse_time_limit(value));
  if (name == "array") request_.array = TRY(parse_array(value));
  if (name == "nodes") request_.nodes = TRY(parse_count(cut(value, '-').first, 1));  // Of a range, the least will do.
  if (name == "hold") request_.hold = true;
  if (name == "name" || name == "job-name") request_.name = value;
  if (name == "output") request_.streams.output = value;
  if (name == "error") request_.streams.error = value;
  if (name == "input") request_.streams.input = value;
  if (name == "open-mode") request_.streams.append = value == "append";
  if (name == "chdir") request_.folder = value;
  if (name == "engine") engine_ = value;
  return {};
}

Result<Request> RequestBuilder::finish() const {
  Request request = request_;
  Resources& resources = request.resources;
  if (resources.gpu_type.empty()) resources.gpu_type = type_in_count_;
  const bool describes_cards = !resources.gpu_type.empty() || resources.gpu_memory > 0;
  request.states_gpus = gpus_ || gpus_per_task_ || describes_cards;
  resources.gpus =
      gpus_.value_or(gpus_per_task_ ? times(*gpus_per_task_, tasks_.value_or(1)) : std::uint32_t{describes_cards});
  if (resources.gpus == 0) {
    resources.gpu_type.clear();
    resources.gpu_memory = 0;
    if ((cpus_ > 0 && cpus_per_ == Per::kGpu) || memory_per_ == Per::kGpu) {
      return bad_input("CPUs or memory are asked for per GPU, but no GPU is").help("add --gpus N");
    }
  }

  const std::uint32_t tasks = tasks_.value_or(std::max(1U, times(tasks_per_gpu_, resources.gpus)));
  if (cpus_per_ == Per::kTask) {
    resources.cpus = cpus_ == 0 && tasks == 1 ? 0 : times(std::max(cpus_, 1U), tasks);
  } else {
    resources.cpus = times(cpus_, cpus_per_ == Per::kGpu ? resources.gpus : 1);
  }
  resources.memory = memory_;
  if (memory_per_ == Per::kCpu) resources.memory = times(memory_, std::max(resources.cpus, 1U));
  if (memory_per_ == Per::kGpu) resources.memory = times(memory_, resources.gpus);
  request.cpus_per_task = cpus_per_ == Per::kGpu ? 0 : cpus_;
  return request;
}

}  // namespace berth::formats
