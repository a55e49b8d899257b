// The workloads that `replay` runs through the real scheduler, and the server that it runs them on.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "../../tests/replay.h"
#include "base/result.h"
#include "base/text.h"

namespace berth::replay {

constexpr std::uint32_t kCards = 8;

enum class Order : std::uint8_t { kFirstCome, kBerths, kAllPreemptible };

sched::Node server();
// Runs the jobs with the default policy.
void run_on_server(std::vector<Job>& jobs, Order order);

void compare_on_made_up_workloads();
// Prints "JOB START END" for each stretch that a job of the trace ran.
Result<> print_stretches(const std::string& trace, Order order);
Result<> compare_on_traces(const Strings& traces);

}  // namespace berth::replay
