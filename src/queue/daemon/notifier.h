// Notices the events of running tasks that no transition marks, and hands each stored notice to a messenger.
//
// A notice is dropped from the store only after that, so a crash can repeat one, and cannot lose one.
#pragma once

#include <sys/types.h>

#include <list>

#include "base/result.h"
#include "config/settings.h"
#include "model/job.h"
#include "model/notices.h"
#include "queue/channel.h"
#include "queue/daemon/cards.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/confiner.h"
#include "queue/daemon/job.h"
#include "queue/daemon/ledger.h"
#include "queue/daemon/store.h"
#include "queue/home.h"
#include "sys/event_loop.h"
#include "sys/host.h"

namespace berth::queue {

class Notifier {
 public:
  Notifier(sys::EventLoop& loop, const Home& home, const config::Settings& settings, Store& store, Ledger& ledger,
           const Cards& cards, Confiner& confiner)
      : loop_(loop),
        home_(home),
        settings_(settings),
        store_(store),
        ledger_(ledger),
        cards_(cards),
        confiner_(confiner) {}

  // Has the ledger store the notices of limits that are near, and of cards that are idle. It precedes a commit.
  void watch_running_tasks();
  // It may be called only between commits.
  void send_stored_notices();

  [[nodiscard]] Deadlines deadlines() const { return {next_limit_notice_, try_again_at_}; }

 private:
  struct Messenger {
    uid_t user = 0;
    JobNumber job = 0;
    sys::Instant began;
    Channel link;
    sys::EventLoop::Watch watch;
  };

  void watch_limit(const RunningTask& task);
  void watch_cards(const RunningTask& task);
  Result<> send_notices_of(uid_t user);
  // Whether a notice of that job has only just been sent, which the next should not overtake.
  bool must_wait(JobNumber job);
  Result<> send(uid_t user, const Notice& notice);

  sys::EventLoop& loop_;
  const Home& home_;
  const config::Settings& settings_;
  Store& store_;
  Ledger& ledger_;
  const Cards& cards_;
  Confiner& confiner_;
  std::list<Messenger> messengers_;
  sys::Instant next_limit_notice_;
  sys::Instant try_again_at_;
  sys::Instant paused_until_;
};

}  // namespace berth::queue
