#include "formats/sge/xml.h"

#include <algorithm>
#include <pugixml.hpp>

#include "formats/sge/engine_time.h"

namespace berth::formats::sge {
namespace {

// At times the items of a list come under the list's own description, such as <job ids> or <JATASK:  12.>.
std::string with_proper_tags(std::string_view answer) {
  std::string xml;
  for (std::size_t open = 0; (open = answer.find('<')) != std::string_view::npos;) {
    const std::size_t start = open + (answer.substr(open).starts_with("</") ? 2 : 1);
    xml += answer.substr(0, start);
    answer.remove_prefix(start);
    const std::string_view name = answer.substr(0, answer.find_first_of("<>=/?!"));
    if (!answer.substr(name.size()).starts_with('>') || !contains(trim(name), " ")) continue;
    xml += "element";
    answer.remove_prefix(name.size());
  }
  return xml += answer;
}

// Grid Engine does not escape all that users can write, so this takes a parser that is not strict.
Result<> load(std::string_view answer, pugi::xml_document& document) {
  const std::string xml = with_proper_tags(answer);
  const pugi::xml_parse_result parsed =
      document.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8);
  if (parsed) return {};
  return fail("Grid Engine's answer is not XML: {} at byte {}", parsed.description(), parsed.offset);
}

Strings texts_at(const pugi::xml_node& node, const char* path) {
  Strings texts;
  for (const pugi::xpath_node& each : node.select_nodes(path)) texts.emplace_back(each.node().child_value());
  return texts;
}

std::string reason_in(std::string_view letters, const pugi::xml_node& job) {
  if (contains(letters, "E")) return "Error";
  if (!contains(letters, "h")) return "Resources";
  return job.child("predecessor_jobs") != nullptr ? "Dependency" : "JobHeldUser";
}

// From the first of the elements in `names` that the job has.
Result<Time> time_of(const pugi::xml_node& job, std::string_view names) {
  for (const std::string_view name : words(names)) {
    const pugi::xml_node element = job.child(std::string(name).c_str());
    if (!element) continue;
    if (const std::optional<Time> time = TRY(read_time(name, element.child_value()))) return *time;
  }
  return fail("Grid Engine gives no time for job {}", quote(job.child_value("JB_job_number")))
      .help("`berth doctor` says whether berth knows this release of the engine");
}

Values requests_in(const pugi::xml_node& job, const char* element) {
  Values requests;
  for (const pugi::xml_node& request : job.children(element))
    requests[request.attribute("name").value()] = request.child_value();
  return requests;
}

Result<ListedJob> listed_job(const pugi::xml_node& job) {
  const std::string_view letters = job.child_value("state");
  const std::string_view tasks = job.child_value("tasks");
  const bool waits = contains(letters, "q");
  ListedJob listed{.entry = {.id = {.number = to_number<JobNumber>(job.child_value("JB_job_number")).value_or(0)},
                             .user = job.child_value("JB_owner"),
                             .name = job.child_value("JB_name")},
                   .host = std::string(cut(cut(job.child_value("queue_name"), '@').second, '.').first),
                   .slots = to_number<std::uint32_t>(job.child_value("slots")).value_or(1),
                   .parallel_environment = job.child("requested_pe").attribute("name").value(),
                   .queues = texts_at(job, "hard_req_queue"),
                   .requests = requests_in(job, "hard_request"),
                   .master_requests = requests_in(job, "master_hard_request"),
                   .slave_requests = requests_in(job, "slave_hard_request")};
  QueueEntry& entry = listed.entry;
  entry.submitted = TRY(time_of(job, "JAT_start_time JB_submission_time JAT_submission_time"));
  if (waits) {
    entry.reason = reason_in(letters, job);
    if (!tasks.empty()) entry.tasks = parse_array(tasks).value_or(Array()).ranges;
  } else {
    entry.state = contains_any(letters, "s S T") ? JobState::kSuspended : JobState::kRunning;
    entry.started = entry.submitted;
    entry.id.task = to_number<std::uint32_t>(tasks);
  }
  const auto limit = listed.requests.find("h_rt");
  if (limit != listed.requests.end())
    entry.time_limit = parse_time_limit(limit->second + (is_digits(limit->second) ? "s" : "")).value_or(std::nullopt);
  return listed;
}

std::string trouble_in(const Strings& states) {
  const auto takes_jobs = [](const std::string& state) { return !contains_any(state, "u E d D c o"); };
  if (std::ranges::any_of(states, takes_jobs)) return "";
  if (states.empty()) return "has no queue";
  if (contains(states.front(), "u")) return "does not answer";
  return contains(states.front(), "E") ? "has its queue in error; see `qstat -explain E`" : "has its queue disabled";
}

}  // namespace

Result<std::vector<ListedJob>> read_job_list(std::string_view xml) {
  pugi::xml_document document;
  TRY(load(xml, document));
  std::vector<ListedJob> jobs;
  for (const pugi::xpath_node& job : document.select_nodes("//job_list")) jobs.push_back(TRY(listed_job(job.node())));
  return jobs;
}

Result<std::optional<JobDetails>> read_job_details(std::string_view xml) {
  // In some releases this answer has elements without names.
  if (contains(xml.substr(0, 100), "<unknown_jobs")) return std::nullopt;
  pugi::xml_document document;
  TRY(load(xml, document));
  const pugi::xml_node job = document.select_node("//djob_info/element").node();
  if (!job) return std::nullopt;
  const auto number = [](const pugi::xml_node& node, const char* name) {
    return to_number<std::uint32_t>(node.child_value(name)).value_or(1);
  };
  const Time submitted = TRY(time_of(job, "JB_submission_time"));
  JobDetails details{.user = job.child_value("JB_owner"),
                     .name = job.child_value("JB_job_name"),
                     .submitted = submitted,
                     .folder = job.child_value("JB_cwd"),
                     .output = job.select_node("JB_stdout_path_list//PN_path").node().child_value(),
                     .errors = texts_at(job, ".//QIM_message"),
                     .scheduler_says = texts_at(document, "//MES_message"),
                     .error_output = job.select_node("JB_stderr_path_list//PN_path").node().child_value(),
                     .merges_errors = job.child("JB_merge_stderr").text().as_bool(),
                     .throttle = job.child("JB_ja_task_concurrency").text().as_uint()};
  constexpr std::uint32_t kArrayType = 0x80;
  const pugi::xml_node range = job.child("JB_ja_structure").first_child();
  if ((number(job, "JB_type") & kArrayType) != 0)
    details.tasks = {
        {.first = number(range, "RN_min"), .last = number(range, "RN_max"), .step = number(range, "RN_step")}};
  return details;
}

Result<std::vector<ListedHost>> read_host_list(std::string_view xml) {
  pugi::xml_document document;
  TRY(load(xml, document));
  std::vector<ListedHost> hosts;
  for (const pugi::xml_node& node : document.child("qhost").children("host")) {
    ListedHost host{.name = std::string(cut(node.attribute("name").value(), '.').first),
                    .trouble = trouble_in(texts_at(node, "queue/queuevalue[@name='state_string']"))};
    for (const pugi::xml_node& value : node.children("resourcevalue"))
      host.resources[value.attribute("name").value()] = value.child_value();
    if (host.name != "global") hosts.push_back(std::move(host));
  }
  return hosts;
}

}  // namespace berth::formats::sge
