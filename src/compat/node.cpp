#include "compat/node.h"

#include "compat/commands.h"
#include "compat/job_search.h"
#include "sys/host.h"

namespace berth::compat {

std::string Node::state() const {
  if (used_cpus == 0) return "idle";
  return used_cpus < cpus ? "mixed" : "allocated";
}

Result<Node> this_node(queue::Client& client) {
  const auto status = TRY(client.call<Status>(queue::GetStatus()));
  Node node{
      .name = sys::host_name(), .partition = std::string(kPartition), .cpus = status.cpus, .memory = status.memory};
  for (const GpuStatus& card : TRY(client.call<queue::GpuList>(queue::ListGpus())).gpus) {
    if (card.gpu.usable()) ++node.gpus;
    if (card.gpu.usable() && !card.is_free()) ++node.used_gpus;
  }
  TRY(find_jobs(client, {}, [&](const ListedJob& job) {
    if (job.state() != JobState::kRunning) return;
    node.used_cpus = std::min(node.cpus, node.used_cpus + job.cpus());
    node.used_memory += job.view.resources.memory;
  }));
  return node;
}

}  // namespace berth::compat
