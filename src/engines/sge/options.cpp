#include "engines/sge/options.h"

#include <algorithm>

#include "check/cluster_of.h"
#include "engines/sge/cell_place.h"
#include "engines/sge/hooks.h"
#include "engines/sge/qconf.h"
#include "formats/sge/load_values.h"
#include "requests/option_table.h"
#include "requests/qsub_values.h"

namespace berth::engines::sge {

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
        .kind(ErrorKind::kCanNeverRun)
        .help(all.empty() ? "that takes the load sensor of `berth setup sge`" : "");
  Strings requests;
  if (!wanted.gpu_type.empty())
    requests.push_back(fmt::format("{}={}", kModelValue, join({suitable.begin(), suitable.end()}, "|")));
  if (wanted.gpu_memory > 0) requests.push_back(fmt::format("{}={}M", kMemoryValue, wanted.gpu_memory / kMiB));
  return requests;
}

namespace {

Result<Strings> gpu_requests(const Request& request, const GpuResource& resource, std::uint32_t cpus) {
  const Resources& wanted = request.resources;
  if (resource.name.empty())
    return fail("the request for GPUs can never run: no complex of this cell counts them")
        .kind(ErrorKind::kCanNeverRun)
        .help("`berth setup sge` adds one");
  if (request.nodes > 1 && !resource.is_per_slot)
    return fail("the request for GPUs on {} nodes can never run: {} is counted per job, and so on the first host alone",
                request.nodes, resource.name)
        .kind(ErrorKind::kCanNeverRun);
  // Cut and not rounded, so that the slots together never ask for more than the host has.
  const std::uint64_t thousandths = std::uint64_t{wanted.gpus} * 1000 / (resource.is_per_slot ? cpus : 1);
  Strings requests = {fmt::format("{}={:g}", resource.name, static_cast<double>(thousandths) / 1000)};
  append(requests, TRY(card_requests(wanted)));
  return requests;
}

// The item of -l for the job's memory. A cell without a consumable for it can only be asked for free memory.
std::string memory_request(Bytes memory, const GpuResource& resource, std::uint32_t cpus) {
  Bytes kibibytes = memory / kKiB;
  if (resource.memory_is_per_slot) kibibytes /= cpus;
  if (resource.memory.empty()) return fmt::format("mem_free={}K", kibibytes);
  return fmt::format("{}={}K", resource.memory, kibibytes);
}

Result<Strings> dependency_options(const Request& request) {
  Strings jobs;
  for (const Dependency& each : request.after) {
    if (each.kind == Dependency::Kind::kStarted)
      return fail("Grid Engine cannot wait for a job's start, only for its end");
    jobs.push_back(std::to_string(each.job.number));
  }
  if (request.singleton) jobs.push_back(requests::qsub_job_name(request.name));
  if (jobs.empty()) return Strings();
  return Strings{"-hold_jid", join(jobs, ",")};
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

Result<Strings> resource_options(const Request& request) {
  const Resources& wanted = request.resources;
  const GpuResource resource = TRY(gpu_resource());
  const std::uint32_t cpus = std::max(1U, wanted.cpus);
  Strings resource_list;
  if (wanted.gpus > 0) {
    resource_list = TRY(gpu_requests(request, resource, cpus));
  } else if (request.states_gpus && !resource.name.empty()) {
    resource_list.push_back(resource.name + "=0");
  }
  if (wanted.memory > 0) resource_list.push_back(memory_request(wanted.memory, resource, cpus));
  append(resource_list, TRY(requests::translate(request, requests::Dialect::kQsub, requests::Section::kResourceList)));
  Strings options = TRY(requests::translate(request, requests::Dialect::kQsub, requests::Section::kPlacement));
  if (!resource_list.empty()) append(options, {"-l", join(resource_list, ",")});
  if (request.nodes > 1 || cpus > 1) {
    const std::string environment = TRY(parallel_environment_for(request.nodes, cpus));
    append(options, {"-pe", environment, std::to_string(std::uint64_t{request.nodes} * cpus)});
  }
  return options;
}

Result<Strings> job_options(const Request& request) {
  Strings options = TRY(dependency_options(request));
  append(options, TRY(requests::translate(request, requests::Dialect::kQsub, requests::Section::kJob)));
  // Grid Engine does not tell berth's wrapper of -r, so a variable does.
  if (request.requeue == Requeue::kAlsoAfterFaults) append(options, {"-v", fmt::format("{}=1", kRequeueVariable)});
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
      .kind(ErrorKind::kCanNeverRun)
      .help("name one in a script, with #$ -pe NAME SLOTS");
}

}  // namespace berth::engines::sge
