#include "views/job.h"

#include <optional>

#include "base/signal_names.h"
#include "base/size.h"
#include "views/lines.h"
#include "views/tables.h"

namespace berth::views {
namespace {

// As the options that would ask for it.
std::string request_text(const Request& request) {
  const Resources& wanted = request.resources;
  Strings options;
  const auto add = [&](bool is_asked, std::string_view name, const std::string& value) {
    if (is_asked) append(options, {fmt::format("--{}", name), value});
  };
  add(wanted.gpus > 0, "gpus", std::to_string(wanted.gpus));
  add(!wanted.gpu_type.empty(), "gpu-type", wanted.gpu_type);
  add(wanted.gpu_memory > 0, "gpu-mem", format_size(wanted.gpu_memory));
  add(wanted.gpu_share > 0, "gpu-share", format_size(wanted.gpu_share));
  add(wanted.cpus > 0, "cpus", std::to_string(wanted.cpus));
  add(wanted.memory > 0, "mem", format_size(wanted.memory));
  add(request.nodes > 1, "nodes", std::to_string(request.nodes));
  if (request.time_limit) add(true, "time", format_duration(*request.time_limit));
  if (request.array) add(true, "array", shorten(to_string(*request.array), 200));
  for (const Dependency& each : request.after) add(true, "after", to_string(each));
  add(request.singleton, "after", "singleton");
  if (request.begin) add(true, "begin", format_utc(*request.begin));
  add(request.priority != 0, "priority", std::to_string(request.priority));
  if (const std::optional<Warning>& warning = request.warning)
    add(true, "signal", fmt::format("{}@{}", signal_abbreviation(warning->signal), warning->before.count()));
  if (request.requeue != Requeue::kOnRequest)
    options.emplace_back(request.requeue == Requeue::kNever ? "--no-requeue" : "--requeue");
  if (request.preemptible) options.emplace_back(*request.preemptible ? "--preemptible" : "--no-preemptible");
  append(options, request.passed_on);
  return options.empty() ? "no GPU, and no limits" : as_typed(options);
}

std::string moment_text(std::optional<Time> time, Time now) {
  return time ? fmt::format("{} ({} ago)", format_local(*time), format_roughly(now - *time)) : "";
}

void add_notices(std::string& text, const Notices& notices) {
  if (!notices.command.empty() && !notices.command_events.empty())
    add_line(text, "notify", fmt::format("on {}: {}", to_string(notices.command_events), notices.command));
  if (!notices.mail_events.empty())
    add_line(text, "mail",
             fmt::format("on {}{}", to_string(notices.mail_events),
                         notices.mail_address.empty() ? "" : ", to " + notices.mail_address));
}

}  // namespace

std::string job_text(const JobDescription& job, Time now, bool coloured) {
  const Record& record = job.record;
  std::string text;
  add_line(text, "job", record.attempt == 0 ? record.job : fmt::format("{}, attempt {}", record.job, record.attempt));
  add_line(text, "name", record.name);
  add_line(text, "user", record.user);
  add_line(text, "state", job.tasks ? std::string(to_string(record.outcome.state)) : describe(record.outcome));
  if (job.tasks) add_line(text, "tasks", describe(*job.tasks));
  add_line(text, "command", as_typed(job.command));
  for (const Parameter& each : job.parameters) add_line(text, "parameter", each.name + "=" + each.value);
  add_line(text, "swept", join(job.swept, ", "));
  add_line(text, "folder", job.folder);
  if (job.request) add_line(text, "request", request_text(*job.request));
  add_line(text, "output", job.output);
  add_line(text, "errors", job.errors);
  if (job.request) add_notices(text, job.request->notices);
  add_line(text, "notice log", job.notice_log);
  add_line(text, "submitted", moment_text(record.submitted, now));
  add_line(text, "started", moment_text(record.started, now));
  add_line(text, "ended", moment_text(record.ended, now));
  if (record.started) add_line(text, "ran for", format_duration(record.ended.value_or(now) - *record.started));
  add_line(text, "note", record.note);
  if (record.started && !job.tasks) text += card_details(record, coloured);
  return text;
}

}  // namespace berth::views
