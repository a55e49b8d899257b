// Follows who is really on the cards. It meters each running task, and finds programs that no job started, jobs on
// cards that are not theirs, and jobs that take more than their share of one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/size.h"
#include "base/time.h"
#include "config/settings.h"
#include "model/gpu.h"
#include "model/gpu_use.h"
#include "model/job.h"
#include "queue/daemon/cards.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/ledger.h"
#include "queue/daemon/outside_use.h"
#include "queue/daemon/supervisors.h"
#include "sys/event_loop.h"
#include "sys/host.h"

namespace berth::queue {

class UseMonitor {
 public:
  UseMonitor(sys::EventLoop& loop, const config::Settings& settings, Cards& cards, Ledger& ledger,
             const Supervisors& supervisors, OutsideUse& outside)
      : loop_(loop),
        settings_(settings),
        cards_(cards),
        ledger_(ledger),
        supervisors_(supervisors),
        outside_(outside) {}

  // Takes in the poll of the cards that has ended since the last turn, if one has. Returns the tasks that must be
  // stopped for staying above their shares, each with the reason.
  std::map<JobId, std::string> take_in_poll();
  // Has the cards polled regularly, and before a start if the last poll is stale. Without GPU jobs, only root's daemon
  // polls, and seldom.
  void keep_polling();
  // Whether starts should wait for a poll that is under way. They wait five seconds at most.
  [[nodiscard]] bool delays_starts() const;
  void note_given_out(const Gpu& card) { used_lately_.insert(card.uuid); }

  // The programs outside the queue that keep the card from being given out.
  [[nodiscard]] std::vector<Outsider> outsiders_on(const Gpu& card) const;
  [[nodiscard]] Deadlines deadlines() const { return {delay_starts_until_}; }

 private:
  using MemoryByTask = std::map<JobId, Bytes>;

  // The processes that one poll has found on one card.
  struct Occupants {
    MemoryByTask used;                  // By the tasks that hold the card.
    std::vector<GpuProcess> strangers;  // All the others, which include...
    std::vector<GpuProcess> of_no_job;  // ...these.
  };

  struct OutsiderNote {
    std::optional<Bytes> peak;
    std::string sentence;
  };

  Occupants sort_processes(const Gpu& card, const GpuUse& use, const std::map<pid_t, JobId>& supervisors);
  void check_shares(const Gpu& card, const MemoryByTask& used, std::map<JobId, std::string>& to_stop);
  void meter_holders(const Gpu& card, const GpuUse& use, const Occupants& occupants, bool has_company);
  void note_outsiders(const Gpu& card, const std::vector<Outsider>& outsiders);
  void note_once(const JobId& id, const std::string& note);

  sys::EventLoop& loop_;
  const config::Settings& settings_;
  Cards& cards_;
  Ledger& ledger_;
  const Supervisors& supervisors_;
  OutsideUse& outside_;
  // For each running task and each card's UUID, since when every poll has found it above its share.
  std::map<JobId, std::map<std::string, Time>> over_share_since_;
  // For each running task, and each card's UUID with an outside user, what the task's note says.
  std::map<JobId, std::map<std::pair<std::string, std::string>, OutsiderNote>> outsider_notes_;
  std::map<std::string, std::vector<Outsider>> outsiders_;  // By the card's UUID.
  Uuids used_lately_;  // The cards that a job has held at some time since the last poll.
  std::uint64_t polls_seen_ = 0;
  sys::Instant store_meters_at_;
  sys::Instant delay_starts_until_;
  sys::EventLoop::Watch next_poll_;
  bool polls_seldom_ = false;
};

}  // namespace berth::queue
