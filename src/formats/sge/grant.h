#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"

namespace berth::formats::sge {

// How many GPUs a job was granted, which Grid Engine tells no hook on an execution host.
//
// berth's JSV puts it in the name of a variable, such as BERTH_GRANT_SLOT_500 for half a GPU for each slot. It is
// in the name because `qrsh -inherit -v` can change a variable's value and add variables, but cannot take one away.
// So where there are several, the smallest holds.

constexpr std::string_view kGrantPrefix = "BERTH_GRANT_";
// For a request with a scope, whose count depends on the parallel environment, of which a JSV is told nothing.
constexpr std::string_view kScopedGrant = "BERTH_GRANT_SCOPED";

// As the `consumable` column of a complex has it.
enum class Per : std::uint8_t { kSlot, kJob, kHost };

struct GrantedCount {
  Per per = Per::kJob;
  std::uint32_t thousandths = 0;
  std::string map;  // The name of an RSMAP, whose ids the engine chooses.

  // A job's own resources are debited on its master host alone.
  [[nodiscard]] std::uint32_t cards_on_host(std::uint32_t slots, bool is_master_host) const;
};

// On Open Cluster Scheduler a parallel job can ask for its master task and for its slave tasks apart.
struct ScopedRequest {
  Per per = Per::kJob;
  // In thousandths. The engine refuses a global request beside either of the others.
  std::uint32_t global = 0;
  std::uint32_t master = 0;
  std::uint32_t slave = 0;
  // The parallel environment's job_is_first_task and ign_sreq_on_mhost.
  bool job_is_first_task = true;
  bool ignores_slaves_on_master_host = false;

  [[nodiscard]] std::uint32_t cards_on_host(std::uint32_t slots, bool is_master_host) const;
};

std::string variable_for(const GrantedCount& grant);
std::optional<GrantedCount> grant_in_name(std::string_view variable);
// The amount in "2", "0.25" or "2(0&1)".
std::optional<std::uint32_t> thousandths_in(std::string_view amount);

}  // namespace berth::formats::sge
