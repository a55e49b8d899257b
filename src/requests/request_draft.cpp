#include "requests/request_draft.h"

namespace berth::requests {
namespace {

using formats::slurm::Shape;

// The stated shape with its gaps filled, and with every count given for one node.
Shape settled_shape(const RequestDraft& draft) {
  const Resources& stated = draft.request.resources;
  Shape shape = draft.shape;
  shape.nodes = shape.most_nodes = shape.nodes.value_or(1);  // Of a range of nodes, berth takes the least.
  if (!stated.gpu_type.empty()) shape.gpu_type = stated.gpu_type;
  if (shape.tasks && shape.tasks_per_gpu && !shape.gpus_per_node && !shape.gpus_per_task)
    shape.gpus_per_node = shape.gpu_count();
  // A request that describes cards without counting them asks for one.
  const bool describes_cards = !shape.gpu_type.empty() || stated.gpu_memory > 0 || stated.shares_cards();
  if (describes_cards && !shape.gpus_per_node && !shape.gpus_per_task) shape.gpus_per_node = 1;
  // --cpus is not multiplied by the tasks, so the node is treated as one task that keeps all their GPUs.
  if (draft.cpus_per_node > 0) {
    if (shape.gpus_per_task) shape.gpus_per_node = shape.gpus_on_node();
    shape.tasks = shape.tasks_per_gpu = shape.cpus_per_gpu = std::nullopt;
    shape.tasks_per_node = 1;
    shape.cpus_per_task = draft.cpus_per_node;
  }
  // Where tasks do not divide evenly, every node gets as much as the fullest one needs.
  shape.tasks_per_node = shape.tasks_on_node();
  shape.nodes = shape.most_nodes = shape.node_count();
  shape.tasks = shape.tasks_per_gpu = std::nullopt;
  return shape;
}

std::uint32_t task_count_of(const RequestDraft& draft, const Shape& settled) {
  if (draft.shape.tasks) return *draft.shape.tasks;
  // With --cpus, the settled shape has one task however many were stated.
  if (draft.cpus_per_node > 0) return draft.shape.tasks_per_node.value_or(1);
  return settled.tasks_per_node.value_or(1);
}

}  // namespace

Result<Request> settle(const RequestDraft& draft) {
  const Shape shape = settled_shape(draft);
  Request request = draft.request;
  Resources& resources = request.resources;
  resources = shape.demand().each;
  if (resources.gpus > 0) {
    resources.gpu_memory = draft.request.resources.gpu_memory;
    resources.gpu_share = draft.request.resources.gpu_share;
    resources.gpu_share_part = draft.request.resources.gpu_share_part;
  } else {
    if (shape.cpus_per_gpu || shape.memory_per_gpu)
      return bad_input("CPUs or memory are asked for per GPU, but no GPU is").help("add --gpus N");
    resources.gpu_type.clear();
  }
  // Slurm counts one CPU for a task that asks for none, and a `Request` records that none was asked for.
  if (!shape.cpus_per_task && !shape.cpus_per_gpu && shape.tasks_per_node == 1U) resources.cpus = 0;
  request.tasks = task_count_of(draft, shape);
  request.states_gpus = shape.gpus_per_node || shape.gpus_per_task;
  request.nodes = draft.shape.nodes.value_or(1);
  request.cpus_per_task = shape.cpus_per_task.value_or(0);
  if (request.overcommits) resources.cpus = request.cpus_per_task;
  return request;
}

}  // namespace berth::requests
