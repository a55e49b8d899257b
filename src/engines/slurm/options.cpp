#include "engines/slurm/options.h"

#include <set>

#include "engines/slurm/accounting.h"
#include "engines/slurm/commands.h"
#include "engines/slurm/job_script.h"
#include "engines/slurm/reports.h"
#include "formats/flags.h"
#include "formats/slurm/commands.h"
#include "formats/slurm/gres.h"
#include "requests/option_table.h"

namespace berth::engines::slurm {
namespace {

// The job's partitions as --partition takes them. The text is empty if the job goes to the default partition.
std::string partitions_of(const Request& request, std::string_view script) {
  std::string names = directive_in(script, "partition").value_or("");
  for (const std::string& option : request.passed_on) {
    if (const auto [name, value] = cut(option, '='); name == "--partition") names = value;
  }
  return names;
}

// The types of GPU that suit the request, and of which a node in the partitions has enough. If there is none, berth
// takes the suitable types of every partition, since a site may move the job.
Result<std::set<std::string>> types_that_suit(const Resources& wanted, std::string_view partitions) {
  const std::string listing = TRY(ask({"sinfo", "--noheader", "--all", "--format=%P %G"}));
  const std::vector<std::string_view> names = split(partitions, ',');
  std::set<std::string> anywhere;
  std::set<std::string> at_hand;
  for (const std::string_view line : split(listing, '\n')) {
    const auto [partition, resources] = cut(line, ' ');
    const bool is_chosen =
        partitions.empty() ? partition.ends_with('*') : std::ranges::count(names, cut(partition, '*').first) > 0;
    for (const Gres& gres : formats::slurm::parse_gres(trim(resources)).value_or(std::vector<Gres>())) {
      const bool is_large_enough = memory_in_name(gres.type).value_or(0) >= wanted.gpu_memory;
      if (gres.name != "gpu" || gres.type.empty() || !is_of_type(gres.type, wanted.gpu_type) || !is_large_enough)
        continue;
      anywhere.insert(gres.type);
      if (is_chosen && gres.count >= wanted.gpus) at_hand.insert(gres.type);
    }
  }
  // A request that spells a type exactly gets that type, in whichever partition it is.
  if (at_hand.empty() || anywhere.contains(wanted.gpu_type)) return anywhere;
  return at_hand;
}

// Slurm takes a type only as it is spelt, and knows no card's memory.
Result<std::string> slurms_type_for(const Request& request, std::string_view script) {
  const Resources& wanted = request.resources;
  if (wanted.gpu_type.empty() && wanted.gpu_memory == 0) return "";
  const std::set<std::string> types = TRY(types_that_suit(wanted, partitions_of(request, script)));
  if (types.contains(wanted.gpu_type) || (types.empty() && wanted.gpu_memory == 0)) return wanted.gpu_type;
  if (types.empty())
    return fail("no type of GPU on this cluster says in its name that it has {}", format_size(wanted.gpu_memory))
        .help("choose with --gpu-type; `berth gpus` shows them");
  if (wanted.gpu_memory > 0)
    return std::ranges::min(types, {}, [](const std::string& type) { return memory_in_name(type); });
  if (types.size() == 1) return *types.begin();
  return bad_input("{} could be {}", quote(wanted.gpu_type), join({types.begin(), types.end()}, " or "))
      .help("Slurm takes one type");
}

// Slurm 22.05 takes any condition on a job that its controller has forgotten to be met, and later releases refuse it.
// So those are settled here, and the rest are left to Slurm.
Result<std::vector<Dependency>> unsettled(std::vector<Dependency> all) {
  const auto is_on_outcome = [](const Dependency& each) { return each.kind <= Dependency::Kind::kNotOk; };
  if (std::ranges::none_of(all, is_on_outcome)) return all;
  Strings numbers;
  for (const Dependency& each : all) numbers.push_back(std::to_string(each.job.number));
  std::set<std::string> known;
  for (const Record& job : TRY(jobs_in_controller("--jobs=" + join(numbers, ","))))
    known.insert({std::string(leading_digits(job.job)), job.own_number()});
  std::vector<Dependency> rest;
  for (const Dependency& each : all) {
    if (!is_on_outcome(each) || known.contains(std::to_string(each.job.number))) {
      rest.push_back(each);
      continue;
    }
    const bool has_completed = std::ranges::all_of(
        TRY(tasks_of(each.job)), [](const Record& task) { return task.outcome.state == JobState::kCompleted; });
    if (has_completed != (each.kind == Dependency::Kind::kOk))
      return fail("its dependency can never be met: job {} did not {}", to_string(each.job),
                  has_completed ? "fail" : "complete");
  }
  return rest;
}

// An option replaces only a directive of its own name, and Slurm 26.05 refuses --gres=gpu beside --gpus-per-node.
Strings gpu_options(std::uint32_t count, const std::string& type, std::string_view script) {
  if (directive_in(script, "gpus-per-node"))
    return {"--gres=none", fmt::format("--gpus-per-node={}{}", type.empty() ? "" : type + ":", count)};
  if (count == 0) return {"--gres=none"};
  return {"--gres=" + formats::slurm::format_gres({{.name = "gpu", .type = type, .count = count}})};
}

}  // namespace

Strings variables_overridden_by(const Request& request) {
  if (request.resources.gpus == 0 && !request.states_gpus) return {};
  return {"SBATCH_GPUS_PER_NODE", "SALLOC_GPUS_PER_NODE", "SLURM_GPUS_PER_NODE"};
}

Result<std::string> dependency_for(const Request& request) {
  Strings conditions;
  for (const Dependency& each : TRY(unsettled(request.after))) conditions.push_back(to_string(each));
  if (request.singleton) conditions.emplace_back("singleton");
  return join(conditions, ",");
}

Result<std::string> gres_for(const Request& request, std::string_view script) {
  return std::string(
      cut(gpu_options(request.resources.gpus, TRY(slurms_type_for(request, script)), "").front(), '=').second);
}

Result<Strings> options_for(const Request& request, std::string_view script) {
  const Resources& wanted = request.resources;
  Strings options;
  const std::string type = TRY(slurms_type_for(request, script));
  if (wanted.gpus > 0 || request.states_gpus) options = gpu_options(wanted.gpus, type, script);
  append(options, TRY(requests::translate(request, requests::Dialect::kSbatch)));
  if (const std::string conditions = TRY(dependency_for(request)); !conditions.empty())
    options.push_back("--dependency=" + conditions);
  append(options, request.passed_on);
  return options;
}

}  // namespace berth::engines::slurm
