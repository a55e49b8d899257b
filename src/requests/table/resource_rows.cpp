#include <algorithm>
#include <array>

#include "requests/table/rows.h"

namespace berth::requests {
namespace {

Failure not_one_kind_of_gpu(std::string_view value) {
  return bad_input("{} is not a request for one kind of GPU", quote(value)).help("write gpu:N or gpu:TYPE:N");
}

// `Shape` knows Slurm's options by their names.
Result<> parse_into_shape(const GivenOption& option, RequestDraft& draft) {
  return draft.shape.apply(option.name, option.value);
}

Result<> parse_gpu_count(const GivenOption& option, RequestDraft& draft) {
  TRY(parse_into_shape(option, draft));
  if (contains(option.value, ",")) return not_one_kind_of_gpu(option.value);
  return {};
}

// Slurm's --gpus counts the whole job's GPUs, and berth's counts each node's.
Result<> parse_gpus(const GivenOption& option, RequestDraft& draft) {
  return parse_gpu_count({.name = "gpus-per-node", .value = option.value}, draft);
}

Result<> parse_gres_list(const GivenOption& option, RequestDraft& draft) {
  if (contains(option.value, "$")) {
    return bad_input("{} holds a variable, and #SBATCH lines expand none", quote(option.value))
        .help("give the option on the command line");
  }
  TRY(parse_into_shape(option, draft));
  const auto is_part_of_a_card = [](const Gres& gres) { return is_among(gres.name, "shard mps"); };
  if (std::ranges::any_of(draft.shape.other_gres, is_part_of_a_card))
    return bad_input("{} is Slurm's way to ask for part of a card", quote(option.value))
        .help("berth's own queue shares a card by its memory: write, for example, --gpu-share 10G");
  if (!draft.shape.other_gres.empty()) return not_one_kind_of_gpu(option.value);
  return {};
}

Result<> parse_gpu_type(const GivenOption& option, RequestDraft& draft) {
  draft.request.resources.gpu_type = option.value;
  return {};
}

Result<> parse_gpu_memory(const GivenOption& option, RequestDraft& draft) {
  draft.request.resources.gpu_memory = TRY(parse_size(option.value));
  return {};
}

Result<> parse_gpu_share(const GivenOption& option, RequestDraft& draft) {
  Resources& resources = draft.request.resources;
  resources.gpu_share = 0;
  resources.gpu_share_part = {};
  if (option.value.ends_with('%')) {
    std::string_view rest = option.value;
    const double percent = take_decimal(rest).value_or(0);
    if (rest != "%" || percent <= 0 || percent > 100)
      return bad_input("{} is not a percentage above 0 and up to 100", quote(option.value));
    resources.gpu_share_part = Fraction::of(percent / 100);
    return {};
  }
  resources.gpu_share = TRY(parse_size(option.value));
  if (resources.gpu_share == 0) return bad_input("the share is nothing");
  return {};
}

Result<> parse_cpus(const GivenOption& option, RequestDraft& draft) {
  draft.cpus_per_node = TRY(formats::slurm::parse_count(option.value, 1));
  return {};
}

// Of the ways to count CPUs, the last one that is given holds.
Result<> parse_cpus_per_unit(const GivenOption& option, RequestDraft& draft) {
  draft.cpus_per_node = 0;
  return parse_into_shape(option, draft);
}

Result<Strings> cpus_for_sbatch(const Request& request) {
  if (request.resources.cpus == 0) return Strings();
  return Strings{fmt::format("--cpus-per-task={}", request.resources.cpus)};
}

Result<Strings> memory_for_sbatch(const Request& request) {
  if (request.resources.memory == 0) return Strings();
  return Strings{fmt::format("--mem={}M", (request.resources.memory + kMiB - 1) / kMiB)};
}

bool shares_a_gpu(const Request& request) { return request.resources.shares_cards(); }

// These three become --gres, and Slurm takes only one of --gres and --gpus-per-node. So beside one of them, berth
// folds --gpus-per-node into its --gres.
bool berth_sends_no_gres(const GivenOption& /*option*/, std::span<const GivenOption> beside) {
  return std::ranges::none_of(beside,
                              [](const GivenOption& each) { return is_among(each.name, "gpus gpu-type gpu-mem"); });
}

constexpr Support kSbatchGpus = translated_by_engine("--gres, with the cluster's own name for the type of GPU");
constexpr Support kQsubGpus = translated_by_engine("-l, with the cell's complexes for GPUs");
constexpr Support kQsubMemory = translated_by_engine("-l, with the cell's complex for memory");
constexpr Support kQsubSlots = translated_by_engine("-pe, with a parallel environment that suits the count of CPUs");

// The tasks multiply what is asked for each of them.
constexpr OptionRow task_count_row(Option option) {
  return {.option = option,
          .taken_by = kEveryCommand,
          .subject = Subject::kTaskCount,
          .parse = parse_into_shape,
          .local = done_by_berth(),
          .sbatch = passed_on(),
          .qsub = kQsubSlots};
}

constexpr std::array kResourceRows = {
    OptionRow{.option = {"gpus", 'G', "N", "GPUs for the job, or TYPE:N (default 0)"},
              .taken_by = kEveryCommand,
              .variable = {"GPUS"},
              .subject = Subject::kGpuCount,
              .parse = parse_gpus,
              .local = done_by_berth(),
              .sbatch = kSbatchGpus,
              .qsub = kQsubGpus},
    OptionRow{.option = {"gpu-type", 0, "TYPE", "only cards whose model has these words, such as a100"},
              .taken_by = kEveryCommand,
              .parse = parse_gpu_type,
              .local = done_by_berth(),
              .sbatch = kSbatchGpus,
              .qsub = kQsubGpus},
    OptionRow{.option = {"gpu-mem", 0, "SIZE", "only cards with at least this much memory, such as 40G"},
              .taken_by = kEveryCommand,
              .parse = parse_gpu_memory,
              .local = done_by_berth(),
              .sbatch = kSbatchGpus,
              .qsub = kQsubGpus},
    OptionRow{.option = {"gpu-share", 0, "SIZE",
                         "take only this much of a card, such as 10G or 25%, and share it with other jobs"},
              .taken_by = kEveryCommand,
              .parse = parse_gpu_share,
              .local = done_by_berth(),
              .sbatch = refused("where the site has shards, ask for --gres=shard:N"),
              .qsub = refused_if(shares_a_gpu, kNotOnGridEngine)},
    OptionRow{.option = {"cpus", 0, "N", "CPUs to set aside"},
              .taken_by = kBerthCommands,
              .subject = Subject::kCpus,
              .parse = parse_cpus,
              .local = done_by_berth(),
              .sbatch = translated(cpus_for_sbatch),
              .qsub = kQsubSlots},
    OptionRow{.option = {"mem", 0, "SIZE", "memory to set aside, and the job's limit"},
              .taken_by = kEveryCommand,
              .variable = {"MEM_PER_NODE"},
              .subject = Subject::kMemory,
              .parse = parse_into_shape,
              .local = done_by_berth(),
              .sbatch = translated(memory_for_sbatch).but_passed_on_if(lifts_the_limit),
              .qsub = kQsubMemory},
    OptionRow{.option = {"gres", 0, "LIST"},
              .taken_by = kEveryCommand,
              .variable = {.suffix = "GRES", .is_read_first = true},
              .subject = Subject::kGpuCount,
              .parse = parse_gres_list,
              .local = done_by_berth(),
              .sbatch = passed_on(),
              .qsub = kQsubGpus},
    OptionRow{.option = {"gpus-per-node", 0, "N"},
              .taken_by = kEveryCommand,
              .variable = {"GPUS_PER_NODE"},
              .subject = Subject::kGpuCount,
              .parse = parse_gpu_count,
              .local = done_by_berth(),
              .sbatch = kSbatchGpus.but_passed_on_if(berth_sends_no_gres),
              .qsub = kQsubGpus},
    OptionRow{.option = {"gpus-per-task", 0, "N"},
              .taken_by = kEveryCommand,
              .variable = {"GPUS_PER_TASK"},
              .subject = Subject::kGpuCount,
              .parse = parse_gpu_count,
              .local = done_by_berth(),
              .sbatch = passed_on(),
              .qsub = kQsubGpus},
    OptionRow{.option = {"cpus-per-task", 'c', "N"},
              .taken_by = kEveryCommand,
              .subject = Subject::kCpus,
              .parse = parse_cpus_per_unit,
              .local = done_by_berth(),
              .sbatch = passed_on(),
              .qsub = kQsubSlots},
    OptionRow{.option = {"cpus-per-gpu", 0, "N"},
              .taken_by = kEveryCommand,
              .subject = Subject::kCpus,
              .parse = parse_cpus_per_unit,
              .local = done_by_berth(),
              .sbatch = passed_on(),
              .qsub = kQsubSlots},
    OptionRow{.option = {"mem-per-cpu", 0, "SIZE"},
              .taken_by = kEveryCommand,
              .variable = {"MEM_PER_CPU"},
              .subject = Subject::kMemory,
              .parse = parse_into_shape,
              .local = done_by_berth(),
              .sbatch = passed_on(),
              .qsub = kQsubMemory},
    OptionRow{.option = {"mem-per-gpu", 0, "SIZE"},
              .taken_by = kEveryCommand,
              .subject = Subject::kMemory,
              .parse = parse_into_shape,
              .local = done_by_berth(),
              .sbatch = passed_on(),
              .qsub = kQsubMemory},
    task_count_row({"ntasks", 'n', "N"}),
    task_count_row({"ntasks-per-node", 0, "N"}),
    task_count_row({"tasks-per-node", 0, "N"}),
    task_count_row({"ntasks-per-gpu", 0, "N"}),
};

}  // namespace

std::span<const OptionRow> resource_rows() { return kResourceRows; }

}  // namespace berth::requests
