#include "output/job_json.h"

#include <algorithm>

#include "output/json_values.h"

namespace berth::output {
namespace {

Json stated_size(Bytes size) { return size == 0 ? Json() : Json(size / kMiB); }

Json request_json(const Request& request) {
  const Resources& wanted = request.resources;
  Json after = Json::array();
  for (const Dependency& each : request.after) after.push_back(to_string(each));
  if (request.singleton) after.push_back("singleton");
  const Notices& notices = request.notices;
  return {{"gpu_count", wanted.gpus},
          {"gpu_type", or_null(wanted.gpu_type)},
          {"gpu_memory_mib", stated_size(wanted.gpu_memory)},
          {"gpu_share_mib", stated_size(wanted.gpu_share)},
          {"cpus", wanted.cpus == 0 ? Json() : Json(wanted.cpus)},
          {"memory_mib", stated_size(wanted.memory)},
          {"nodes", request.nodes},
          {"time_limit_seconds", request.time_limit ? Json(request.time_limit->count()) : Json()},
          {"array", request.array ? Json(to_string(*request.array)) : Json()},
          {"after", after},
          {"begin", or_null(request.begin)},
          {"priority", request.priority},
          {"preemptible", request.preemptible ? Json(*request.preemptible) : Json()},
          {"notify", or_null(notices.command)},
          {"notify_on", notices.command.empty() ? Json() : Json(to_string(notices.command_events))},
          {"other_options", request.passed_on}};
}

Json counts_json(const TaskCounts& counts) {
  return {{"completed", counts.completed},
          {"failed", counts.failed},
          {"stopped", counts.stopped},
          {"running", counts.running},
          {"waiting", counts.waiting}};
}

}  // namespace

std::string job_to_json(const JobDescription& job) {
  const Record& record = job.record;
  Json json{{"job", record.job},
            {"name", or_null(record.name)},
            {"user", or_null(record.user)},
            {"engine", record.engine},
            {"state", to_string(record.outcome.state)},
            {"exit_code", or_null(record.outcome.exit_code)},
            {"reason", or_null(record.outcome.reason)},
            {"attempt", record.attempt},
            {"submit", or_null(record.submitted)},
            {"start", or_null(record.started)},
            {"end", or_null(record.ended)},
            {"gpus", gpus_json(record.gpus)},
            {"tasks", job.tasks ? counts_json(*job.tasks) : Json()},
            {"command", job.command.empty() ? Json() : Json(job.command)},
            {"workdir", or_null(job.folder)},
            {"parameters", job.parameters.empty() ? Json() : Json::object()},
            {"swept", job.swept.empty() ? Json() : Json(job.swept)},
            {"output", or_null(job.output)},
            {"error", or_null(job.errors)},
            {"notice_log", or_null(job.notice_log)}};
  for (const Parameter& each : job.parameters) json["parameters"][valid_utf8(each.name)] = each.value;
  Json request = request_json(job.request.value_or(Request()));
  if (!job.request) {
    for (Json& value : request) value = nullptr;
  }
  json.update(request);
  return dump(json);
}

}  // namespace berth::output
