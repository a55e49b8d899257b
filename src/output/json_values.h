// What this folder's JSON readers and writers share. Slow to compile: nothing outside the folder includes it.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <vector>

#include "base/size.h"
#include "base/time.h"
#include "formats/json.h"
#include "model/fault.h"
#include "model/fraction.h"
#include "model/gpu.h"

namespace berth::output {

using formats::is_nested_too_deeply;
using formats::Json;

// What is not known is null.
inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
inline Json or_null(std::optional<Time> time) { return time ? Json(format_utc(*time)) : Json(); }
inline Json or_null(std::optional<Fraction> part) { return part ? Json(part->value()) : Json(); }
template <std::integral T>
Json or_null(std::optional<T> number) {
  return number ? Json(*number) : Json();
}

inline Json mebibytes(std::optional<Bytes> size) { return size ? Json(*size / kMiB) : Json(); }

inline Json gpu_json(const Gpu& gpu) {
  Json json;
  json["uuid"] = or_null(gpu.uuid);
  json["host"] = or_null(gpu.host);
  json["index"] = or_null(gpu.index);
  json["minor"] = or_null(gpu.minor);
  json["slurm_index"] = or_null(gpu.slurm_index);
  json["pci"] = or_null(gpu.pci);
  json["model"] = or_null(gpu.model);
  json["memory_mib"] = mebibytes(gpu.memory);
  json["make"] = gpu.make == Make::kAmd ? "amd" : "nvidia";
  json["parent"] = or_null(gpu.parent);
  json["simulated"] = gpu.simulated;
  return json;
}

inline Json gpus_json(const std::vector<Gpu>& gpus) {
  Json json = Json::array();
  for (const Gpu& gpu : gpus) json.push_back(gpu_json(gpu));
  return json;
}

inline Json fault_json(const Fault& fault) {
  return {{"fault", fault.kind},
          {"code", fault.code == 0 ? Json() : Json(fault.code)},
          {"cause", to_string(fault.cause)},
          {"time", format_utc(fault.time)},
          {"since", format_utc(fault.since)},
          {"host", or_null(fault.host)},
          {"uuid", or_null(fault.uuid)},
          {"pci", or_null(fault.pci)},
          {"summary", what_happened(fault)},
          {"detail", or_null(fault.detail)}};
}

inline Json faults_json(const std::vector<Fault>& faults) {
  Json json = Json::array();
  for (const Fault& fault : faults) json.push_back(fault_json(fault));
  return json;
}

// One line of ASCII, so that no name can steer a terminal. Bytes that are not UTF-8 become U+FFFD.
inline std::string dump(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

}  // namespace berth::output
