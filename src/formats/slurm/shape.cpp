#include "formats/slurm/shape.h"

#include <algorithm>
#include <limits>

#include "formats/slurm/gres.h"

namespace berth::formats::slurm {
namespace {

// Saturates, so that an absurd request is refused as too large instead of wrapping round to a small one.
template <class T>
T times(T a, std::uint32_t b) {
  T product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<T>::max() : product;
}

Count product(Count a, Count b) { return a && b ? Count(times(*a, *b)) : std::nullopt; }
Count share(Count all, Count parts) {
  if (!all || !parts || *parts == 0) return std::nullopt;
  return (*all / *parts) + (*all % *parts == 0 ? 0 : 1);
}

Result<> set_gpus(Shape& shape, Count& count, std::string_view text) {
  std::uint32_t total = 0;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t colon = item.rfind(':');
    const bool typed = colon != std::string_view::npos;
    if (!typed && item != text) return bad_input("{} is not a count of GPUs", quote(text));
    total += std::min(UINT32_MAX - total, TRY(parse_count(typed ? item.substr(colon + 1) : item, 0)));
    shape.gpu_type = typed && item == text ? item.substr(0, colon) : "";
  }
  count = total;
  return {};
}

Result<> set_gres(Shape& shape, std::string_view text) {
  std::vector<Gres> list = TRY(parse_requested_gres(text));
  const auto gpus = std::ranges::find(list, "gpu", &Gres::name);
  if (list.empty()) shape.gpus_per_node = 0;
  if (gpus != list.end()) {
    shape.gpus_per_node = static_cast<std::uint32_t>(std::min<std::uint64_t>(count_gres(list, "gpu"), UINT32_MAX));
    shape.gpu_type = std::ranges::count(list, "gpu", &Gres::name) == 1 ? gpus->type : "";
    if (std::ranges::count(list, "gpu", &Gres::name) == 1) list.erase(gpus);
  }
  shape.other_gres = std::move(list);
  return {};
}

Result<> set_nodes(Shape& shape, std::string_view text) {
  const auto [least, most] = cut(text, '-');
  shape.nodes = TRY(parse_count(least, 1));
  shape.most_nodes = least == text ? shape.nodes : TRY(parse_count(cut(most, ':').first, 1));
  return {};
}

Result<> set_memory(Shape& shape, std::optional<Bytes>& which, std::string_view text) {
  const Bytes size = TRY(parse_size(text));
  shape.memory = shape.memory_per_cpu = shape.memory_per_gpu = std::nullopt;
  which = size;
  return {};
}

Result<> set_cpus(Shape& shape, Count& which, std::string_view text) {
  const std::uint32_t count = TRY(parse_count(text, 1));
  shape.cpus_per_task = shape.cpus_per_gpu = std::nullopt;
  which = count;
  return {};
}

}  // namespace

Result<std::uint32_t> parse_count(std::string_view text, std::uint32_t least) {
  const auto count = to_number<std::uint32_t>(text);
  if (!count && is_digits(text)) return bad_input("{} is too large", quote(text));
  if (!count || *count < least) return bad_input("{} is not a whole number of at least {}", quote(text), least);
  return *count;
}

Result<std::vector<Gres>> parse_requested_gres(std::string_view text) {
  Strings items;
  for (const std::string_view item : split(text, ',')) {
    const auto [name, count] = cut(item, '=');
    const bool has_count = !leading_name(name).empty() && parse_gres_count(count);
    items.push_back(has_count ? fmt::format("{}:{}", name, count) : std::string(item));
  }
  return parse_gres(join(items, ","));
}

Result<> Shape::apply(std::string_view option, std::string_view value) {
  if (option == "nodes") return set_nodes(*this, value);
  if (option == "gres") return set_gres(*this, value);
  if (option == "gpus") return set_gpus(*this, gpus, value);
  if (option == "gpus-per-node") return set_gpus(*this, gpus_per_node, value);
  if (option == "gpus-per-task") return set_gpus(*this, gpus_per_task, value);
  if (option == "cpus-per-task") return set_cpus(*this, cpus_per_task, value);
  if (option == "cpus-per-gpu") return set_cpus(*this, cpus_per_gpu, value);
  if (option == "mem") return set_memory(*this, memory, value);
  if (option == "mem-per-cpu") return set_memory(*this, memory_per_cpu, value);
  if (option == "mem-per-gpu") return set_memory(*this, memory_per_gpu, value);
  if (option == "ntasks") tasks = TRY(parse_count(value, 1));
  if (option == "ntasks-per-node" || option == "tasks-per-node") tasks_per_node = TRY(parse_count(value, 1));
  if (option == "ntasks-per-gpu") tasks_per_gpu = TRY(parse_count(value, 1));
  return {};
}

Count Shape::node_count() const {
  // Slurm drops the nodes that would have no task.
  if (nodes) return nodes == most_nodes ? Count(std::min(*nodes, tasks.value_or(*nodes))) : std::nullopt;
  if (tasks && tasks_per_node) return share(tasks, tasks_per_node);
  if (gpus > 0U && gpus_per_node > 0U) return share(gpus, gpus_per_node);
  if (tasks == 1U || (!tasks && gpus.value_or(0) <= 1)) return 1;
  return std::nullopt;
}

Count Shape::task_count() const {
  if (tasks) return tasks;
  if (tasks_per_node) return product(node_count(), tasks_per_node);
  if (gpus && gpus_per_task > 0U) return share(gpus, gpus_per_task);
  if (tasks_per_gpu) return product(gpus ? gpus : product(gpus_per_node, node_count()), tasks_per_gpu);
  return node_count();
}

Count Shape::tasks_on_node() const {
  if (const Count each = share(task_count(), node_count())) return each;
  return tasks || tasks_per_gpu || (gpus && gpus_per_task) ? tasks_per_node : tasks_per_node.value_or(1);
}

Count Shape::gpu_count() const {
  if (gpus) return gpus;
  if (gpus_per_node) return product(gpus_per_node, node_count());
  if (gpus_per_task) return product(gpus_per_task, task_count());
  return tasks && tasks_per_gpu ? share(tasks, tasks_per_gpu) : 0;
}

Count Shape::gpus_on_node() const {
  if (gpus_per_node) return gpus_per_node;
  if (gpus_per_task) return product(gpus_per_task, tasks_on_node());
  return gpu_count() == 0U ? 0 : share(gpu_count(), node_count());
}

Demand Shape::demand() const {
  const std::uint32_t cpus_of_task = cpus_per_task.value_or(1);
  Demand wanted{.nodes = node_count().value_or(nodes.value_or(1)), .may_spread = !node_count()};
  const bool is_even = node_count() == 1U || (tasks_per_node && !tasks);
  const std::uint32_t least_tasks = is_even ? tasks_on_node().value_or(1) : 1;
  Resources& each = wanted.each;
  wanted.total_gpus = gpu_count().value_or(0);
  wanted.total_cpus =
      cpus_per_gpu ? times(*cpus_per_gpu, wanted.total_gpus) : times(task_count().value_or(1), cpus_of_task);
  each.gpus = gpus_per_node.value_or(
      times(gpus_per_task.value_or(std::min(1U, wanted.total_gpus)), gpus_per_task ? least_tasks : 1));
  if (node_count() == 1U && !gpus_per_node) each.gpus = wanted.total_gpus;
  each.gpu_type = gpu_type;
  each.cpus = cpus_per_gpu ? times(*cpus_per_gpu, each.gpus) : times(cpus_of_task, least_tasks);
  each.memory = memory.value_or(0);
  if (memory_per_cpu) each.memory = times(*memory_per_cpu, std::max(each.cpus, 1U));
  if (memory_per_gpu) each.memory = times(*memory_per_gpu, each.gpus);
  wanted.other_gres = other_gres;
  return wanted;
}

}  // namespace berth::formats::slurm
