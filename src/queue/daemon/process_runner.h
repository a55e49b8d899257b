// Runs tasks as real processes: it works out the order for each, and gives that to a supervisor.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/result.h"
#include "config/settings.h"
#include "lifecycle/events.h"
#include "model/gpu.h"
#include "model/grant.h"
#include "model/job.h"
#include "model/step.h"
#include "queue/daemon/cards.h"
#include "queue/daemon/confiner.h"
#include "queue/daemon/job.h"
#include "queue/daemon/ledger.h"
#include "queue/daemon/runner.h"
#include "queue/daemon/supervisors.h"
#include "queue/home.h"
#include "queue/order.h"
#include "sys/fd.h"
#include "sys/foreign_fd.h"
#include "sys/host.h"

namespace berth::queue {

class ProcessRunner final : public Runner {
 public:
  // Gives up an attached job's connection and its parked streams, for the supervisor.
  using ClientHandOver = std::function<std::vector<sys::ForeignSocket>(JobNumber)>;

  ProcessRunner(const Home& home, const config::Settings& settings, const Ledger& ledger, const Cards& cards,
                Confiner& confiner, Supervisors& supervisors)
      : home_(home),
        settings_(settings),
        ledger_(ledger),
        cards_(cards),
        confiner_(confiner),
        supervisors_(supervisors) {}

  void set_client_hand_over(ClientHandOver hand_over) { hand_over_client_ = std::move(hand_over); }

  Result<Placement> prepare(const Job& job, const JobId& id, Payload payload, const Grant& grant) override;
  void launch(const JobId& id) override;
  void abandon(const JobId& id) override;

  lifecycle::StopRequests adopt(const RunningTask& task) override { return supervisors_.adopt(task); }
  Result<> ask_to_stop(const JobId& id, lifecycle::StopKind kind, const std::string& words) override {
    return supervisors_.ask_to_stop(id, kind, words);
  }
  void sweep(const RunningTask& task) override { supervisors_.sweep(task); }
  [[nodiscard]] StepList steps_of(const RunningTask& task) const override;
  [[nodiscard]] bool has_reports() const override { return supervisors_.has_reports(); }
  std::map<JobId, lifecycle::Event> take_reports() override { return supervisors_.take_reports(); }
  void remove_files(const JobId& id, bool runs_again) override { supervisors_.remove_files(id, runs_again); }

 private:
  struct Prepared {
    Supervisors::Slot slot;
    Order order;
  };

  [[nodiscard]] Launch describe_launch(const Job& job, const JobId& id, Payload payload,
                                       const std::vector<Gpu>& cards) const;
  [[nodiscard]] std::string cpus_near(const std::vector<Gpu>& cards, std::uint32_t cpus) const;

  const Home& home_;
  const config::Settings& settings_;
  const Ledger& ledger_;
  const Cards& cards_;
  Confiner& confiner_;
  Supervisors& supervisors_;
  std::string host_ = sys::host_name();
  std::string boot_ = sys::boot_id();
  ClientHandOver hand_over_client_;
  std::map<JobId, Prepared> prepared_;
};

}  // namespace berth::queue
