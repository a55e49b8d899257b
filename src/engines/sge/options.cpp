#include "engines/sge/options.h"

#include <algorithm>

#include "base/host_list.h"
#include "check/cluster_of.h"
#include "engines/sge/cell_place.h"
#include "engines/sge/hooks.h"
#include "engines/sge/qconf.h"
#include "formats/sge/load_values.h"

namespace berth::engines::sge {
namespace {

// As the hosts' sensors report them.
Result<Strings> card_requests(const Resources& wanted) {
  using formats::sge::kMemoryValue;
  using formats::sge::kModelValue;
  if (wanted.gpu_type.empty() && wanted.gpu_memory == 0) return Strings();
  const std::string listing = TRY(ask({"qhost", "-xml", "-F", fmt::format("{},{}", kModelValue, kMemoryValue)}));
  std::set<std::string> suitable;
  std::set<std::string> all;
  for (formats::sge::ListedHost& host : TRY(formats::sge::read_host_list(listing))) {
    const std::string& model = host.resources[std::string(kModelValue)];
    const Bytes size = formats::sge::parse_memory(host.resources[std::string(kMemoryValue)]).value_or(0);
    if (model.empty()) continue;
    all.insert(fmt::format("{} ({})", model, format_size(size)));
    if (is_of_type(model, wanted.gpu_type) && size >= wanted.gpu_memory) suitable.insert(model);
  }
  if (suitable.empty())
    return fail("the request for GPUs of that type or size can never run: the hosts report {}",
                all.empty() ? "no models" : join({all.begin(), all.end()}, ", "))
        .help(all.empty() ? "that takes the load sensor of `berth setup sge`" : "");
  Strings requests;
  if (!wanted.gpu_type.empty())
    requests.push_back(fmt::format("{}={}", kModelValue, join({suitable.begin(), suitable.end()}, "|")));
  if (wanted.gpu_memory > 0) requests.push_back(fmt::format("{}={}M", kMemoryValue, wanted.gpu_memory / kMiB));
  return requests;
}

Result<Strings> gpu_requests(const Request& request, const GpuResource& resource, std::uint32_t cpus) {
  const Resources& wanted = request.resources;
  if (resource.name.empty())
    return fail("the request for GPUs can never run: no complex of this cell counts them")
        .help("`berth setup sge` adds one");
  if (request.nodes > 1 && !resource.is_per_slot)
    return fail("the request for GPUs on {} nodes can never run: {} is counted per job, and so on the first host alone",
                request.nodes, resource.name);
  // Cut and not rounded, so that the slots together never ask for more than the host has.
  const std::uint64_t thousandths = std::uint64_t{wanted.gpus} * 1000 / (resource.is_per_slot ? cpus : 1);
  Strings requests = {fmt::format("{}={:g}", resource.name, static_cast<double>(thousandths) / 1000)};
  append(requests, TRY(card_requests(wanted)));
  return requests;
}

Result<std::string> path_option(const std::string& pattern, bool is_array) {
  if (pattern.find_first_of(",$\n") != std::string::npos)
    return bad_input("Grid Engine cannot take the file name {}", quote(pattern)).help("leave out commas and $");
  const std::string_view id = is_array ? "$JOB_ID.$TASK_ID" : "$JOB_ID";
  const std::map<char, std::string_view> meanings = {{'j', id},          {'J', id},          {'A', "$JOB_ID"},
                                                     {'a', "$TASK_ID"},  {'x', "$JOB_NAME"}, {'u', "$USER"},
                                                     {'N', "$HOSTNAME"}, {'%', "%"}};
  // What stands before a colon would be a host.
  std::string path = contains(pattern, ":") ? ":" : "";
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    // Grid Engine cannot pad a number, so the width in %3a is passed over.
    const std::size_t letter = pattern[i] == '%' ? pattern.find_first_not_of("0123456789", i + 1) : std::string::npos;
    const auto meaning = letter == std::string::npos ? meanings.end() : meanings.find(pattern[letter]);
    path += meaning == meanings.end() ? pattern.substr(i, 1) : std::string(meaning->second);
    if (meaning != meanings.end()) i = letter;
  }
  return path;
}

Result<Strings> array_options(const Array& array) {
  const Indices tasks = expand(array.ranges);
  std::vector<IndexRange> ranges = compress(tasks);
  if (tasks.size() == 2 && ranges.size() == 2)
    ranges = {{.first = ranges[0].first, .last = ranges[1].first, .step = ranges[1].first - ranges[0].first}};
  if (ranges.size() != 1 || ranges[0].first == 0)
    return fail("Grid Engine's arrays are one range that starts at 1 or later, and {} is not", to_string(array.ranges))
        .help("write, for example, --array 1-100 or --array 2-20:2");
  Strings options = {"-t", fmt::format("{}-{}:{}", ranges[0].first, ranges[0].last, ranges[0].step)};
  if (array.throttle > 0) append(options, {"-tc", std::to_string(array.throttle)});
  return options;
}

Result<Strings> dependency_options(const Request& request) {
  Strings jobs;
  for (const Dependency& each : request.after) {
    if (each.kind == Dependency::Kind::kStarted)
      return fail("Grid Engine cannot wait for a job's start, only for its end");
    jobs.push_back(std::to_string(each.job.number));
  }
  if (request.singleton) jobs.push_back(job_name_for(request.name));
  return jobs.empty() ? Strings() : Strings{"-hold_jid", join(jobs, ",")};
}

// The words of every queue's pe_list, such as "make smp,[@big=mpi]".
std::string offered_environments() {
  const std::string queues = ask({"qconf", "-sq", "*"}).value_or("");
  std::string offered;
  for (const std::string_view line : split(queues, '\n')) {
    if (const std::string_view key = leading_name(line); key == "pe_list") offered += line.substr(key.size());
  }
  std::ranges::replace_if(offered, [](char c) { return contains(",[=]", std::string_view(&c, 1)); }, ' ');
  return offered;
}

}  // namespace

Result<GpuResource> gpu_resource() {
  const formats::Source source = TRY(formats::decode_source("qconf -sc", TRY(ask({"qconf", "-sc"}))));
  formats::sge::Cell cell;
  formats::sge::read_listings(source, cell);
  GpuResource resource;
  if (const formats::Entry* const gpus = check::gpu_complex(cell))
    resource = {.name = std::string(gpus->value("name")), .is_per_slot = lower(gpus->value("consumable")) == "yes"};
  if (const formats::Entry* const memory = check::memory_complex(cell)) {
    resource.memory = memory->value("name");
    resource.memory_is_per_slot = lower(memory->value("consumable")) == "yes";
  }
  return resource;
}

std::string job_name_for(std::string_view name) {
  std::string plain(name);
  std::ranges::replace_if(
      plain, [](char c) { return !is_name_character(c) && !contains("+-.=", std::string_view(&c, 1)); }, '_');
  const bool is_reserved =
      is_digits(plain.substr(0, 1)) || plain.starts_with('.') || is_among(lower(plain), "none all template");
  return is_reserved ? "_" + plain : plain;
}

Result<Strings> resource_options(const Request& request) {
  const Resources& wanted = request.resources;
  const GpuResource resource = TRY(gpu_resource());
  const std::uint32_t cpus = std::max(1U, wanted.cpus);
  Strings requests = TRY(wanted.gpus > 0 ? gpu_requests(request, resource, cpus) : Strings());
  if (wanted.gpus == 0 && request.states_gpus && !resource.name.empty()) requests.push_back(resource.name + "=0");
  if (wanted.memory > 0)
    requests.push_back(fmt::format("{}={}K", resource.memory.empty() ? "mem_free" : resource.memory,
                                   wanted.memory / kKiB / (resource.memory_is_per_slot ? cpus : 1)));
  if (request.time_limit) requests.push_back(fmt::format("h_rt={}", request.time_limit->count()));
  Strings options;
  for (const std::string& option : request.passed_on) {
    const auto [name, value] = cut(option, '=');
    if (name == "--partition") append(options, {"-q", std::string(value)});
    if (name == "--account") append(options, {"-A", std::string(value)});
    if (name == "--nodelist") requests.push_back("hostname=" + join(TRY(expand_host_list(value)), "|"));
  }
  if (!requests.empty()) append(options, {"-l", join(requests, ",")});
  if (request.nodes > 1 || cpus > 1) {
    const std::string environment = TRY(parallel_environment_for(request.nodes, cpus));
    append(options, {"-pe", environment, std::to_string(std::uint64_t{request.nodes} * cpus)});
  }
  return options;
}

Result<Strings> job_options(const Request& request) {
  Strings options = TRY(dependency_options(request));
  if (request.array) append(options, TRY(array_options(*request.array)));
  if (request.warning || request.exclusive || request.priority != 0 || request.resources.gpu_share > 0)
    return fail("--signal, --exclusive, --priority, --nice and --gpu-share are not supported on Grid Engine");
  if (request.requeue != Requeue::kOnRequest) append(options, {"-r", request.requeue == Requeue::kNever ? "n" : "y"});
  // The wrapper is not told of -r.
  if (request.requeue == Requeue::kAlsoAfterFaults) append(options, {"-v", fmt::format("{}=1", kRequeueVariable)});
  if (request.begin) {
    std::string digits = format_local(*request.begin);
    std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
    append(options, {"-a", digits.substr(0, 12) + "." + digits.substr(12)});
  }
  if (request.hold) options.emplace_back("-h");
  if (!request.name.empty()) append(options, {"-N", job_name_for(request.name)});
  const Streams& streams = request.streams;
  for (const auto& [option, pattern] :
       {std::pair("-o", &streams.output), {"-e", &streams.error}, {"-i", &streams.input}}) {
    if (pattern->empty()) continue;
    const std::string path = TRY(path_option(*pattern, request.array.has_value()));
    append(options, {option, path});
  }
  if (!streams.error.empty()) append(options, {"-j", "n"});
  return options;
}

Result<std::string> parallel_environment_for(std::uint32_t nodes, std::uint32_t cpus) {
  const std::string rule = nodes == 1 ? "$pe_slots" : std::to_string(cpus);
  const std::string offered = offered_environments();
  const std::string names = ask({"qconf", "-spl"}).value_or("");
  for (const std::string_view name : words(names)) {
    const std::string own = Listing(TRY(ask({"qconf", "-sp", std::string(name)}))).get("allocation_rule");
    if ((own == rule || own == std::to_string(cpus)) && is_among(name, offered)) return std::string(name);
  }
  return fail("the request for {} with {} each can never run: no parallel environment has the allocation_rule {}",
              count_of(nodes, "node"), count_of(cpus, "CPU"), rule)
      .help("name one in a script, with #$ -pe NAME SLOTS");
}

}  // namespace berth::engines::sge
