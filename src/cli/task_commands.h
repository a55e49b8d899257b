// What a job's tasks run, as people would say it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/text.h"
#include "model/request.h"
#include "model/sweep.h"

namespace berth::cli {

class TaskCommands {
 public:
  // The work must outlive this.
  explicit TaskCommands(const Work& work) : work_(work), tasks_(work.sweep) {}

  // The parameters are filled in for a task of a sweep. A script is named by its path, and not by its interpreter.
  [[nodiscard]] Result<Strings> command_of(std::optional<std::uint32_t> index) const;
  [[nodiscard]] Parameters parameters_of(std::optional<std::uint32_t> index) const;

 private:
  [[nodiscard]] bool is_in_sweep(std::optional<std::uint32_t> index) const {
    return !work_.sweep.empty() && index >= 1U && index <= tasks_.count();
  }

  const Work& work_;
  SweepTasks tasks_;
};

}  // namespace berth::cli
