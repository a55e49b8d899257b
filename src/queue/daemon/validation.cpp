#include "queue/daemon/validation.h"

#include <algorithm>
#include <csignal>
#include <variant>

#include "queue/streams.h"
#include "sys/host.h"

namespace berth::queue {
namespace {

// Both are far beyond any real job, and keep sums of times and sizes from overflowing.
constexpr Seconds kLongestSpan{UINT32_MAX};
constexpr Bytes kLargestSize = Bytes{1} << 62U;
constexpr Time kEndOfYear9999{Seconds(253'402'300'799)};

// The enums of the wire count up from 0.
template <class Enum>
Result<> check_enum(Enum value, Enum last, std::string_view what) {
  if (value <= last) return {};
  return bad_input("this daemon knows no {} with the number {}", what, static_cast<int>(value))
      .help("if berth was upgraded, restart the daemon: `berth stop` leaves jobs running");
}

Result<> check_signal(int signal) {
  if (signal >= 1 && signal <= SIGRTMAX) return {};
  return bad_input("{} is not a signal", signal);
}

Result<> check_span(std::optional<Seconds> span, std::string_view what) {
  if (!span || (*span >= Seconds(0) && *span <= kLongestSpan)) return {};
  return bad_input("{} of {} seconds is out of range", what, span->count());
}

Result<> check_text(std::string_view text, std::size_t longest, std::string_view what) {
  if (text.size() > longest) return fail("{} is {} bytes long, and the limit is {}", what, text.size(), longest);
  return {};
}

// The kernel would cut the text there, so what ran would not be what was recorded.
Result<> check_no_null(std::string_view text, std::string_view what) {
  if (text.find('\0') == std::string_view::npos) return {};
  return bad_input("{} has a null byte in it", what);
}

Result<> check_resources(const Resources& resources) {
  if (std::max({resources.gpu_memory, resources.memory, resources.gpu_share}) > kLargestSize)
    return bad_input("a size in the request is out of range");
  if (resources.gpu_share_part.millionths > Fraction::kWhole) return bad_input("the share is more than a whole card");
  return check_text(resources.gpu_type, kLongestName, "the GPU type");
}

Result<> check_ids(const std::vector<JobId>& ids) {
  if (ids.size() <= kMostArrayTasks) return {};
  return fail("one command may name up to {} jobs", kMostArrayTasks).help("an array's id stands for all of its tasks");
}

// Request and JobRequest have these members in common.
Result<> check_request(const auto& request, const std::vector<Dependency>& after) {
  TRY(check_resources(request.resources));
  TRY(check_span(request.time_limit, "a time limit"));
  TRY(check_text(request.name, kLongestName, "the job's name"));
  TRY(check_enum(request.requeue, Requeue::kAlsoAfterFaults, "kind of requeueing"));
  if (request.begin > kEndOfYear9999) return bad_input("the time to begin at is after the year 9999");
  for (const Dependency& dependency : after)
    TRY(check_enum(dependency.kind, Dependency::Kind::kStarted, "kind of dependency"));
  if (request.array) return validate(*request.array);
  return {};
}

Result<> check_body(const Submit& call) {
  TRY(validate(call.request, call.work));
  TRY(check_enum(call.attachment, Attachment::kTerminal, "kind of attachment"));
  return check_request(call.request, call.request.after);
}

Result<> check_body(const Update& call) {
  TRY(validate(call.request, {.argv = {""}, .environment = call.environment, .limits = call.limits}));
  TRY(validate_time_limit(call.request.time_limit));
  if (call.added_time && (*call.added_time > kLongestSpan || *call.added_time < -kLongestSpan))
    return bad_input("the time to add is out of range");
  return check_request(call.request, call.request.after);
}

Result<> check_body(const Require& call) {
  if (call.generation <= kGeneration) return {};
  return fail("the queue's daemon is older than this command")
      .help("restart the daemon: `berth stop` leaves jobs running");
}

Result<> check_body(const Change& call) {
  TRY(check_enum(call.action, JobAction::kSignal, "action"));
  TRY(check_enum(call.scope, SignalScope::kFull, "scope of a signal"));
  if (call.action == JobAction::kSignal) TRY(check_signal(call.signal));
  return check_ids(call.jobs);
}

Result<> check_body(const Explain& call) {
  TRY(check_span(call.time_limit, "a time limit"));
  return check_resources(call.resources);
}

Result<> check_body(const Reserve& call) {
  constexpr std::size_t kMostCards = 1000;
  const ReservationRequest& request = call.request;
  TRY(check_span(request.length, "a reservation"));
  if (request.length == Seconds(0) || request.gpus == 0U) return bad_input("the reservation would keep nothing");
  if (request.from < Time() || request.from > kEndOfYear9999)
    return bad_input("the reservation's start is out of range");
  if (request.uuids.size() > kMostCards) return fail("one reservation may name up to {} cards", kMostCards);
  for (const std::string& uuid : request.uuids) TRY(check_text(uuid, kLongestName, "the card's UUID"));
  TRY(check_text(request.gpu_type, kLongestName, "the GPU type"));
  TRY(check_text(request.user, kLongestName, "the user's name"));
  return check_text(request.reason, kLongestName, "the reason");
}

Result<> check_body(const CheckJobs& call) { return check_ids(call.jobs); }
Result<> check_body(const ListQueue& call) { return check_text(call.user, kLongestName, "the user's name"); }
Result<> check_body(const SetDrained& call) { return check_text(call.uuid, kLongestName, "the card's UUID"); }

Result<> check_body(const Describe& call) {
  constexpr std::size_t kMostUsers = 1000;
  if (call.owners.size() <= kMostUsers) return {};
  return fail("one command may name up to {} users", kMostUsers);
}

// Every value of these is harmless. They are listed so that a new call cannot be left unchecked by mistake.
Result<> check_body(const Await& /*call*/) { return {}; }
Result<> check_body(const Locate& /*call*/) { return {}; }
Result<> check_body(const ListOutstanding& /*call*/) { return {}; }
Result<> check_body(const ListGpus& /*call*/) { return {}; }
Result<> check_body(const GetStatus& /*call*/) { return {}; }
Result<> check_body(const Publish& /*call*/) { return {}; }
Result<> check_body(const Forget& /*call*/) { return {}; }
Result<> check_body(const FindLast& /*call*/) { return {}; }
Result<> check_body(const CountTasks& /*call*/) { return {}; }
Result<> check_body(const Recall& /*call*/) { return {}; }
Result<> check_body(const Enter& /*call*/) { return {}; }
Result<> check_body(const CancelReservation& /*call*/) { return {}; }
Result<> check_body(const ListReservations& /*call*/) { return {}; }

Result<> check_sweep(const Job& job, const Sweep& sweep) {
  if (sweep.empty()) return {};
  const std::uint32_t count = sweep.task_count();
  const auto is_outside = [count](const IndexRange& range) { return range.first == 0 || range.last > count; };
  if (job.request.array && std::ranges::none_of(job.request.array->ranges, is_outside)) return {};
  return bad_input("the sweep's tasks are 1-{}, and the array must be among those", count);
}

Result<> check_file_names(const Job& job, const Payload& payload) {
  // No task of the job has longer numbers than its last.
  std::uint32_t last = 0;
  if (job.request.array) last = std::ranges::max(job.request.array->ranges, {}, &IndexRange::last).last;
  const std::string host = sys::host_name();
  const Streams files = resolve_streams(payload.streams,
                                        {.job = job.task_id(last),
                                         .name = job.request.name,
                                         .user = job.user,
                                         .host = host,
                                         .own_number = job.number_of(last)},
                                        payload.folder);
  for (const std::string* path : {&files.output, &files.error, &files.input, &payload.folder}) {
    TRY(check_text(*path, kLongestPath, "a path, with its pattern filled in,"));
    TRY(check_no_null(*path, "a path"));
  }
  return {};
}

}  // namespace

Result<> validate_call(const Call& call) {
  return std::visit([](const auto& body) { return check_body(body); }, call.body);
}

Outcome set_aside_for(const Error& fault) {
  return {.state = JobState::kFailed,
          .reason = "it was set aside, since what queue.db has for it cannot run: " + fault.message};
}

Result<> validate_time_limit(std::optional<Seconds> limit) {
  if (limit == Seconds(0)) return bad_input("a time limit of 0 seconds is out of range");
  return check_span(limit, "a time limit");
}

Result<> validate_job(const Job& job) { return check_request(job.request, job.after); }

Result<> validate_payload(const Job& job, const Payload& payload) {
  TRY(validate(Request{.notices = payload.notices}, payload.work));
  TRY(check_sweep(job, payload.work.sweep));
  TRY(check_no_null(payload.notices.command, "the command for notices"));
  if (payload.owner.uid != job.uid) return fail("it is another user's");
  TRY(check_enum(payload.attachment, Attachment::kTerminal, "kind of attachment"));
  if ((payload.attachment != Attachment::kNone) != job.client.has_value()) return fail("it is another job's");
  if (payload.warning) {
    TRY(check_signal(payload.warning->signal));
    TRY(check_span(payload.warning->before, "a warning"));
    TRY(check_enum(payload.warning->scope, SignalScope::kFull, "scope of a signal"));
  }
  for (const std::string& argument : payload.work.argv) TRY(check_no_null(argument, "the command"));
  for (const std::string& variable : payload.work.environment) TRY(check_no_null(variable, "the environment"));
  return check_file_names(job, payload);
}

}  // namespace berth::queue
