#pragma once

#include <map>
#include <string>

#include "isolate/confinement.h"
#include "queue/daemon/cards.h"
#include "queue/daemon/care.h"
#include "queue/daemon/ledger.h"
#include "queue/daemon/publisher.h"
#include "queue/daemon/runner.h"
#include "queue/daemon/settings_review.h"

namespace berth::queue {

// What watch.h has seen on the cards.
struct Watch {
  std::map<std::string, std::vector<Outsider>> outsiders;
  Uuids used_lately;  // By a job, at some time since the last look.
  std::uint64_t looks_seen = 0;
  sys::Instant next_storing;
  sys::EventLoop::Watch timer;
  sys::EventLoop::Watch delay;
};

// The parts of a daemon that know about jobs and cards.
struct State {
  State(sys::EventLoop& event_loop, Home place, config::Settings chosen, Store opened)
      : loop(event_loop), home(std::move(place)), settings(std::move(chosen)), store(std::move(opened)) {}

  // Loads the queue, finds the cards and the confinement, and takes over the jobs that are running.
  Result<> recover();
  // Gets a new scope from systemd, if the one for jobs has been stopped.
  Result<> renew_confinement();

  [[nodiscard]] Uuids cards_in_use() const;
  // What is wrong, for whoever asks about the queue.
  [[nodiscard]] Strings warnings() const;
  // Looking a user up can mean the network, so it is done once.
  const std::string& name_of(uid_t uid);

  sys::EventLoop& loop;
  Home home;
  config::Settings settings;
  Store store;
  SettingsReview settings_review{home, settings};
  std::string host = sys::host_name();
  std::string boot = sys::boot_id();
  Ledger ledger{store, host, settings};
  Cards cards{loop, home, settings};
  Runner runner{loop, home};
  Publisher publisher{loop, home, settings, store, ledger};
  Care care{loop, cards, ledger, runner, publisher};
  Watch watch;
  isolate::Confinement confinement;
  std::string simulate;
  std::string obstacle;  // Why no job can start, while that is so.
  std::map<uid_t, std::string> user_names;
};

}  // namespace berth::queue
