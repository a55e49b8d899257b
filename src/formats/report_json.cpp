#include "formats/report_json.h"

#include "formats/json_values.h"

namespace berth::formats {

std::string gpu_status_to_json(const GpuStatus& status) {
  Json json = gpu_json(status.gpu);
  json["state"] = status.state();
  json["job"] = or_null(status.job);
  json["user"] = or_null(status.user);
  json["share_left_mib"] = status.share_left ? Json(*status.share_left / kMiB) : Json();
  json["outsiders"] = Json::array();
  for (const Outsider& each : status.outsiders)
    json["outsiders"].push_back({{"pid", each.pid},
                                 {"user", or_null(each.user)},
                                 {"name", or_null(each.name)},
                                 {"memory_mib", each.memory ? Json(*each.memory / kMiB) : Json()}});
  json["host_cpus"] = status.host_cpus == 0 ? Json() : Json(status.host_cpus);
  json["host_memory_mib"] = status.host_memory == 0 ? Json() : Json(status.host_memory / kMiB);
  return dump(json);
}

Strings queue_entry_to_json(const QueueEntry& entry) {
  Json json;
  json["job"] = to_string(entry.id);
  json["user"] = entry.user;
  json["name"] = entry.name;
  json["state"] = to_string(entry.state);
  json["reason"] = or_null(entry.reason);
  json["gpu_count"] = entry.gpu_count;
  json["gpu_type"] = or_null(entry.gpu_type);
  json["gpus"] = gpus_json(entry.gpus);
  json["submit"] = format_utc(entry.submitted);
  json["start"] = or_null(entry.started);
  json["expected_start"] = or_null(entry.expected_start);
  json["time_limit_seconds"] = entry.time_limit ? Json(entry.time_limit->count()) : Json();
  if (entry.tasks.empty()) return {dump(json)};
  Strings tasks;
  for (const std::uint32_t index : expand(entry.tasks)) {
    json["job"] = to_string(JobId{.number = entry.id.number, .task = index});
    tasks.push_back(dump(json));
  }
  return tasks;
}

std::string status_to_json(const Status& status) {
  Json json;
  json["engine"] = status.engine;
  json["pid"] = status.pid == 0 ? Json() : Json(status.pid);
  json["isolation"] = status.isolation;
  json["why_unconfined"] = or_null(status.why_unconfined);
  json["limits_memory"] = status.limits_memory;
  json["version"] = status.version;
  json["home"] = status.home;
  json["shared"] = status.shared;
  json["discovery"] = status.discovery;
  json["simulated"] = status.discovery == "simulated";
  json["gpus"] = status.gpus;
  json["free_gpus"] = status.free_gpus;
  json["cpus"] = status.cpus;
  json["memory_mib"] = status.memory / kMiB;
  json["running"] = status.running;
  json["waiting"] = status.waiting;
  json["warnings"] = status.warnings;
  return dump(json);
}

std::string finding_to_json(const Finding& finding) {
  const auto place_json = [](const Quotation& place) {
    return Json{{"file", or_null(place.file)},
                {"line", place.line == 0 ? Json() : Json(place.line)},
                {"column", place.line == 0 ? Json() : Json(place.column)}};
  };
  Json json{{"rule", finding.rule}, {"severity", to_string(finding.severity)}};
  json.update(place_json(finding.place));
  json["message"] = finding.message;
  json["help"] = finding.help;
  json["related"] = Json::array();
  for (const Quotation& other : finding.related) {
    json["related"].push_back(place_json(other));
    json["related"].back()["message"] = other.remark;
  }
  return dump(json);
}

std::string explanation_to_json(const Explanation& explanation) {
  Json json{{"verdict", to_string(explanation.verdict)}, {"summary", explanation.summary}, {"rows", Json::array()}};
  for (const Explanation::Row& row : explanation.rows)
    json["rows"].push_back({{"where", row.subject}, {"has", row.has}, {"obstacle", or_null(row.lacks)}});
  json["notes"] = explanation.notes;
  json["nearest"] = or_null(explanation.nearest);
  json["help"] = or_null(explanation.help);
  return dump(json);
}

std::string json_array(const Strings& items) { return items.empty() ? "[]" : "[\n" + join(items, ",\n") + "\n]"; }

std::string texts_to_json(const std::vector<std::pair<std::string, std::string>>& members) {
  Json json;
  for (const auto& [key, value] : members) {
    if (!value.empty()) json[key] = value;
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace berth::formats
