#include "workloads.h"

namespace berth::replay {

sched::Node server() {
  sched::Node node{.cpus = 128, .memory = 1024 * kGiB};
  Wirings wirings;
  for (std::uint32_t i = 0; i < kCards; ++i) {
    node.cards.push_back({.uuid = std::to_string(i), .pci = std::to_string(i), .model = "A100", .memory = 40 * kGiB});
    wirings[node.cards[i].pci] = {.numa_node = i / 4, .links = {std::to_string(i ^ 1U)}};
  }
  node.closeness = closeness_of(node.cards, wirings);
  return node;
}

void run_on_server(std::vector<Job>& jobs, Order order) {
  constexpr Seconds kRestart{120};
  const sched::Node node = server();
  sched::Scheduler scheduler{Policy()};
  for (Job& job : jobs)
    job.waiting.preemptible = order == Order::kAllPreemptible ? Preemptible::kAlways : Preemptible::kNever;
  Replay replay(jobs, {.node = node, .restart = kRestart}, scheduler);
  if (order == Order::kFirstCome) return replay.run(first_come_first_served(jobs));
  replay.run();
}

}  // namespace berth::replay
