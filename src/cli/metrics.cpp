#include "views/metrics.h"

#include "cli/verb.h"
#include "engines/history.h"
#include "health/fault_index.h"
#include "node/watch.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<views::Measures> measures_of_queue(engines::Engine& engine) {
  views::Measures measures;
  measures.queue = TRY(engine.status());
  measures.cards = TRY(engine.gpus());
  measures.running = TRY(engine.queue("", 1)).entries;
  return measures;
}

// Every node runs this every few seconds, so it must not ask the controller.
Result<views::Measures> measures_of_node(const queue::Home& home) {
  views::Measures measures;
  measures.cards = TRY(node::cards_of_node(home));
  for (const Record& record : history::Spool(home.spool_folder()).running_here())
    measures.running.push_back({.id = parse_job_id(record.job).value_or(JobId()),
                                .user = record.user,
                                .name = record.name,
                                .gpus = record.gpus});
  return measures;
}

Result<int> metrics(const Arguments& arguments) {
  const auto engine = TRY(engine_for(arguments));
  const queue::Home home = TRY(queue::Home::locate());
  views::Measures measures = TRY(engine->runs_jobs_here() ? measures_of_queue(*engine) : measures_of_node(home));
  const Result<health::FaultIndex> faults =
      engines::history_to_read(home).and_then([](const auto& store) { return health::FaultIndex::read(*store); });
  if (faults) measures.faults = faults->all();
  if (!faults) sys::tell(Failure(faults.error()).in("the faults are missing").error());
  return deliver(views::metrics_text(measures), arguments.last("out").value_or("-"));
}

}  // namespace

Verb metrics_verb() {
  return {
      .usage = "[OPTIONS]",
      .details =
          R"(It covers this host's cards, and on a cluster's node asks the engine nothing. For node_exporter's textfile collector:

  berth metrics --out /var/lib/prometheus/node-exporter/berth.prom
)",
      .options = {{"out", 'o', "FILE", "replace this file in one step, instead of printing"}, engine_option()},
      .most_operands = 0,
      .run = metrics};
}

}  // namespace berth::cli
