// Takes a decoded call the rest of its way: it is checked, stored, loaded again, and shown to another user.
#pragma once

#include <unistd.h>

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "compat/jobs.h"
#include "output/record_json.h"
#include "output/report_json.h"
#include "queue/daemon/changes.h"
#include "queue/daemon/commands.h"
#include "queue/daemon/recalling.h"
#include "queue/daemon/reports.h"
#include "queue/daemon/reserving.h"
#include "queue/daemon/task_payloads.h"
#include "queue/daemon/updating.h"
#include "queue/daemon/validation.h"
#include "views/tables.h"

namespace berth {

// A daemon's state with simulated cards and a store in memory. It has no home, and starts nothing.
class FuzzedQueue {
 public:
  FuzzedQueue() { is_sound_ = state_.cards.discover("4").has_value(); }

  // Returns false if anything went wrong that the call's sender should not be able to bring about.
  bool survives(const queue::Call& call);

 private:
  void restart() { is_sound_ = is_sound_ && state_.dispatcher.commit() && state_.dispatcher.reload(); }

  // Only the first slices are done, since the rest of a large job would be more of the same.
  void finish(const queue::SlicedCall& call) {
    for (int slices = 0; slices < 2 && !call(); ++slices) is_sound_ = is_sound_ && state_.dispatcher.commit();
    is_sound_ = is_sound_ && state_.dispatcher.commit();
  }

  // Another user's question must be answered, in a frame.
  template <class Call>
  auto ask(const Call& call) {
    auto answer = report(state_, other_, call);
    is_sound_ = is_sound_ && answer && encode(*answer).size() < queue::kLargestFrame;
    return answer.value_or(typename decltype(answer)::value_type());
  }

  void show(JobNumber number) {
    std::string shown = views::queue_table(ask(queue::ListQueue()).entries, Time()).render(false);
    shown += output::explanation_to_json(ask(queue::Explain{.job = JobId{.number = number}}));
    for (const bool of_ended : {false, true}) {
      for (const JobView& view : ask(queue::Describe{.of_ended = of_ended}).views) {
        const compat::ListedJob job{.view = view,
                                    .labels = decode<requests::Labels>(view.labels).value_or(requests::Labels())};
        shown +=
            printable(fmt::format("{} {} {} {} {} {} {}", job.id(), job.number(), job.state_code(), job.dependency(),
                                  job.tres(), job.file(job.labels.streams.output), compat::time_text(job.end(), "")));
        shown += views::record_details(view.record, false) + output::record_to_json(view.record);
      }
    }
    is_sound_ = is_sound_ && !contains(shown, "\x1b");
  }

  std::unique_ptr<sys::EventLoop> loop_ = *sys::EventLoop::create();
  queue::State state_{*loop_, queue::Home("/nonexistent"), config::Settings(), *queue::Store::open_in_memory()};
  queue::Caller sender_;
  queue::Caller other_{.peer = {.credentials = {.uid = 1}}};
  bool is_sound_ = true;
};

inline bool FuzzedQueue::survives(const queue::Call& call) {
  if (const auto* const submission = std::get_if<queue::Submit>(&call.body)) {
    const Result<JobNumber> number = queue::submit(state_, sender_, *submission);
    if (!number) return is_sound_;
    restart();
    is_sound_ = is_sound_ && state_.ledger.set_aside().empty() && state_.ledger.is_waiting({.number = *number});
    show(*number);
    const queue::Job& job = state_.ledger.job_of({.number = *number});
    const JobId first_task = job.task_id(job.lowest_index());
    is_sound_ = is_sound_ && queue::TaskPayloads(state_.store).of_task(job, job.lowest_index());
    is_sound_ = is_sound_ && report(state_, sender_, queue::Recall{.job = first_task}) &&
                !report(state_, other_, queue::Recall{.job = first_task});
    finish(begin_call(state_, sender_, queue::Change{.all_mine = true}));
    show(*number);
  } else if (const auto* const change_of_request = std::get_if<queue::Update>(&call.body)) {
    is_sound_ =
        is_sound_ && queue::submit(state_, sender_, {.token = 1, .work = {.argv = {"true"}, .submit_folder = "/"}});
    static_cast<void>(queue::update(state_, sender_, *change_of_request));
    restart();
    is_sound_ = is_sound_ && state_.ledger.set_aside().empty() && state_.ledger.is_waiting({.number = 1});
    show(1);
  } else if (const auto* const wanted = std::get_if<queue::Reserve>(&call.body)) {
    if (!queue::reserve(state_, {.peer = {.credentials = {.uid = ::geteuid()}}}, *wanted)) return is_sound_;
    const queue::Submit job{
        .token = 1, .request = {.resources = {.gpus = 4}}, .work = {.argv = {"true"}, .submit_folder = "/"}};
    is_sound_ = is_sound_ && queue::submit(state_, sender_, job);
    restart();
    is_sound_ =
        is_sound_ && !contains(views::reservation_table(ask(queue::ListReservations()).all).render(false), "\x1b");
    show(1);
  } else if (const auto* const change = std::get_if<queue::Change>(&call.body)) {
    finish(begin_call(state_, sender_, *change));
  } else if (const auto* const question = std::get_if<queue::Explain>(&call.body)) {
    static_cast<void>(report(state_, sender_, *question));
  } else if (const auto* const listing = std::get_if<queue::Describe>(&call.body)) {
    static_cast<void>(ask(*listing));
  }
  return is_sound_;
}

inline bool stored_call_survives(const queue::Call& call) {
  return !validate_call(call) || FuzzedQueue().survives(call);
}

}  // namespace berth
