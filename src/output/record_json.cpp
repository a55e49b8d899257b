#include "output/record_json.h"

#include <algorithm>
#include <limits>

#include "output/json_values.h"

namespace berth::output {
namespace {

// Reads an object's members. A member that is missing or null is unknown; the first of a wrong type is the error.
class Members {
 public:
  explicit Members(const Json& object) : object_(object) {}

  [[nodiscard]] const Json* find(const char* key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  std::string text(const char* key) {
    const Json* const value = find(key);
    if (value != nullptr && value->is_string()) return value->get<std::string>();
    if (value != nullptr) reject(bad_input("\"{}\" must be text", key));
    return "";
  }

  template <class T>
  std::optional<T> number(const char* key) {
    const Json* const value = find(key);
    if (value == nullptr) return std::nullopt;
    std::string digits = value->is_number() ? value->dump() : "";
    if (digits.ends_with(".0")) digits.resize(digits.size() - 2);  // As pandas writes a column that has nulls.
    const std::optional<T> number = to_number<T>(digits);
    if (!number) {
      reject(bad_input("\"{}\" must be a whole number from {} to {}", key, std::numeric_limits<T>::min(),
                       std::numeric_limits<T>::max()));
    }
    return number;
  }

  bool flag(const char* key) {
    const Json* const value = find(key);
    if (value != nullptr && value->is_boolean()) return value->get<bool>();
    if (value != nullptr) reject(bad_input("\"{}\" must be true or false", key));
    return false;
  }

  template <class T>
  std::optional<T> parsed(const char* key, Result<T> (*parse)(std::string_view)) {
    if (find(key) == nullptr) return std::nullopt;
    Result<T> value = parse(text(key));
    if (value) return *value;
    reject(Failure(std::move(value.error())).in(fmt::format("\"{}\"", key)));
    return std::nullopt;
  }

  [[nodiscard]] Result<> verdict() const { return verdict_; }

 private:
  void reject(Failure failure) {
    if (verdict_) verdict_ = std::move(failure);
  }

  const Json& object_;
  Result<> verdict_;
};

Result<std::string> parse_pci(std::string_view text) {
  if (std::optional<std::string> address = normalise_pci(text)) return *std::move(address);
  return bad_input("{} is not a PCI address", quote(text));
}

Result<Gpu> gpu_from_json(const Json& json) {
  if (!json.is_object()) return bad_input("each card must be an object");
  Members members(json);
  Gpu gpu{.uuid = members.text("uuid"),
          .index = members.number<std::uint32_t>("index"),
          .minor = members.number<std::uint32_t>("minor"),
          .pci = members.parsed("pci", parse_pci).value_or(""),
          .model = members.text("model"),
          .simulated = members.flag("simulated"),
          .host = members.text("host"),
          .slurm_index = members.number<std::uint32_t>("slurm_index"),
          .make = members.text("make") == "amd" ? Make::kAmd : Make::kNvidia,
          .parent = members.text("parent")};
  if (const auto mebibytes = members.number<std::uint32_t>("memory_mib")) gpu.memory = *mebibytes * kMiB;
  TRY(members.verdict());
  return gpu;
}

Result<Fault> fault_from_json(const Json& json) {
  if (!json.is_object()) return bad_input("each fault must be an object");
  Members members(json);
  const std::optional<Time> time = members.parsed("time", parse_timestamp);
  Fault fault{.time = time.value_or(Time()),
              .since = members.parsed("since", parse_timestamp).value_or(time.value_or(Time())),
              .host = members.text("host"),
              .uuid = members.text("uuid"),
              .pci = members.parsed("pci", parse_pci).value_or(""),
              .kind = members.text("fault"),
              .code = members.number<std::uint32_t>("code").value_or(0),
              .detail = members.text("detail")};
  fault.cause = members.parsed("cause", parse_cause).value_or(cause_of_xid(fault.code, fault.detail));
  TRY(members.verdict());
  if (!time || fault.kind.empty()) return bad_input("the fault has no \"{}\"", time ? "fault" : "time");
  return fault;
}

Result<Json> parse_object(std::string_view text) {
  if (is_nested_too_deeply(text)) return bad_input("this is nested too deeply to be a record");
  try {
    Json json = Json::parse(text);
    if (json.is_object()) return json;
    return bad_input("this is JSON, but not one record")
        .help("each line must be one object; `jq -c '.[]'` splits a list");
  } catch (const Json::parse_error& error) {
    return bad_input("this is not JSON: it goes wrong at column {}", error.byte)
        .help("each line must be one whole record, as `berth history export` writes");
  } catch (const Json::out_of_range&) {
    return bad_input("a number is too large");
  }
}

// berth 0.1 took Open Cluster Scheduler's microseconds for seconds, and so wrote a year of eight digits.
std::optional<Time> misread_submission(const Json& json) {
  const auto submit = json.find("submit");
  if (json.value("engine", Json()) != "sge" || submit == json.end() || !submit->is_string()) return std::nullopt;
  const auto [year, rest] = cut(submit->get_ref<const std::string&>(), '-');
  const std::optional<std::int64_t> number = to_number<std::int64_t>(year);
  if (year.size() != 8 || !number) return std::nullopt;
  // The calendar repeats every 400 years.
  constexpr std::chrono::days kCycle{146'097};
  const Result<Time> alike = parse_timestamp(fmt::format("{}-{}", 2000 + (*number % 400), rest));
  if (!alike) return std::nullopt;
  return Time((alike->time_since_epoch() + (kCycle * ((*number / 400) - 5))) / 1'000'000);
}

Result<Record> record_in(const Json& json) {
  Members members(json);
  if (const int version = members.number<int>("version").value_or(1); version > kRecordVersion) {
    return bad_input("the record has version {}, and this berth reads up to version {}", version, kRecordVersion);
  }
  const Json* const job = members.find("job");
  const std::optional<Time> misread = misread_submission(json);
  Record record{.engine = members.text("engine"),
                .cluster = members.text("cluster"),
                .job = job != nullptr && job->is_number_unsigned() ? job->dump() : members.text("job"),
                .attempt = members.number<std::uint32_t>("attempt").value_or(0),
                .host = members.text("host"),
                .user = members.text("user"),
                .name = members.text("name"),
                .outcome = {.state = members.parsed("state", parse_job_state).value_or(JobState::kUnknown),
                            .exit_code = members.number<int>("exit_code"),
                            .signal = members.number<int>("signal"),
                            .reason = members.text("reason")},
                .submitted = misread ? misread : members.parsed("submit", parse_timestamp),
                .started = members.parsed("start", parse_timestamp),
                .ended = members.parsed("end", parse_timestamp),
                .isolation = members.text("isolation"),
                .raw_job = members.text("raw_job"),
                .note = members.text("note"),
                .usage = {.utilisation = members.number<std::uint32_t>("gpu_utilisation"),
                          .joules = members.number<std::uint64_t>("gpu_energy_joules")}};
  if (const auto size = members.number<std::uint32_t>("gpu_peak_memory_mib")) record.usage.peak_memory = *size * kMiB;
  TRY(members.verdict());
  if (misread && record.isolation != "none") {
    record.isolation.clear();
    record.note = "berth 0.1 recorded it, and did not check whether the engine had moved it out of its cgroup";
  }
  if (record.engine.empty() || record.job.empty())
    return bad_input("the record has no \"{}\"", record.job.empty() ? "job" : "engine");
  if (const Json* const gpus = members.find("gpus")) {
    if (!gpus->is_array()) return bad_input("\"gpus\" must be a list");
    for (const Json& gpu : *gpus) record.gpus.push_back(TRY(in_context("\"gpus\"", gpu_from_json(gpu))));
  }
  if (const Json* const faults = members.find("faults")) {
    if (!faults->is_array()) return bad_input("\"faults\" must be a list");
    for (const Json& fault : *faults) record.faults.push_back(TRY(in_context("\"faults\"", fault_from_json(fault))));
  }
  // The host is part of the key, and tells apart the records that each node of one job has written.
  const auto on_first_host = [&](const Gpu& gpu) { return gpu.host == record.gpus.front().host; };
  if (record.host.empty() && !record.gpus.empty() && std::ranges::all_of(record.gpus, on_first_host)) {
    record.host = record.gpus.front().host;
  }
  return record;
}

}  // namespace

std::string record_to_json(const Record& record) {
  Json json;
  json["version"] = kRecordVersion;
  json["engine"] = record.engine;
  json["cluster"] = or_null(record.cluster);
  json["job"] = record.job;
  json["raw_job"] = or_null(record.raw_job);
  json["attempt"] = record.attempt;
  json["host"] = or_null(record.host);
  json["user"] = or_null(record.user);
  json["name"] = or_null(record.name);
  json["state"] = to_string(record.outcome.state);
  json["exit_code"] = or_null(record.outcome.exit_code);
  json["signal"] = or_null(record.outcome.signal);
  json["reason"] = or_null(record.outcome.reason);
  json["submit"] = or_null(record.submitted);
  json["start"] = or_null(record.started);
  json["end"] = or_null(record.ended);
  json["isolation"] = or_null(record.isolation);
  json["note"] = or_null(record.note);
  json["gpus"] = gpus_json(record.gpus);
  json["gpu_utilisation"] = or_null(record.usage.utilisation);
  json["gpu_peak_memory_mib"] = mebibytes(record.usage.peak_memory);
  json["gpu_energy_joules"] = or_null(record.usage.joules);
  json["faults"] = faults_json(record.faults);
  return dump(json);
}

std::string fault_to_json(const Fault& fault, const std::vector<Record>* holders) {
  Json json = fault_json(fault);
  if (holders == nullptr) return dump(json);
  json["jobs"] = Json::array();
  for (const Record& job : *holders)
    json["jobs"].push_back({{"job", job.job}, {"attempt", job.attempt}, {"user", or_null(job.user)}});
  return dump(json);
}

Result<std::vector<GpuStatus>> gpu_list_from_json(std::string_view text) {
  const Json json = is_nested_too_deeply(text) ? Json() : Json::parse(text, nullptr, false);
  if (!json.is_array()) return bad_input("this is not the output of `berth gpus --json`");
  std::vector<GpuStatus> cards;
  for (const Json& item : json) {
    GpuStatus& status = cards.emplace_back();
    status.gpu = TRY(gpu_from_json(item));
    Members members(item);
    status.host_cpus = members.number<std::uint32_t>("host_cpus").value_or(0);
    status.host_memory = members.number<std::uint32_t>("host_memory_mib").value_or(0) * kMiB;
    if (!is_among(members.text("state"), "free allocated shared other-queue in-use drained") &&
        members.find("state") != nullptr)
      status.gpu.health = GpuHealth::kLost;
    TRY(members.verdict());
  }
  return cards;
}

Result<Record> record_from_json(std::string_view text) { return record_in(TRY(parse_object(text))); }

Result<std::variant<Record, Fault>> entry_from_json(std::string_view text) {
  const Json json = TRY(parse_object(text));
  if (json.contains("fault")) return TRY(fault_from_json(json));
  return TRY(record_in(json));
}

}  // namespace berth::output
