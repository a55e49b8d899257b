// What a running job has been given. Its supervisor writes this into a file that only the job's owner can open, and
// removes it when the job ends. Steps need nothing else, so they work while the daemon is down.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/codec.h"
#include "base/text.h"
#include "base/time.h"
#include "model/gpu.h"
#include "model/job.h"
#include "model/request.h"

namespace berth::queue {

// Holds the file's path in every process of the job.
constexpr const char* kAllocationVariable = "BERTH_ALLOCATION";
// How many steps with cards of their own lie between a process and its job.
constexpr const char* kStepDepthVariable = "BERTH_STEP_DEPTH";

struct VisibleCard {
  Gpu gpu;
  std::string cuda_name;  // Its entry in CUDA_VISIBLE_DEVICES.
  BERTH_FIELDS(gpu, cuda_name)
};

// What else there is on the host, for a job to be kept from.
enum class Company : std::uint8_t {
  kNoAmd,
  kAmd,
  kAmdAndOpenNvidia,
  kOnlyOwnCards,  // The host has AMD cards, and the job can open no card but its own.
};

struct Allocation {
  JobId job;
  Resources resources;
  std::vector<VisibleCard> grants;
  Seconds kill_wait{};  // For its steps. That of a preemptible job includes the grace time.
  Company company = Company::kNoAmd;
  JobNumber own_number = 0;  // Of a task that has one.
  BERTH_FIELDS(job, resources, grants, kill_wait, company, own_number)

  // For a step that gets this many of the job's cards, and must be kept from the others.
  [[nodiscard]] Company company_of_step(std::size_t cards) const {
    return company == Company::kOnlyOwnCards && cards < grants.size() ? Company::kAmd : company;
  }
};

// It is the start of the file, to which steps append.
std::optional<Allocation> read_allocation(const std::string& path);

std::vector<Gpu> cards_of(const std::vector<VisibleCard>& grants);

// For a job on NVIDIA's cards. If it has inherited a list of AMD cards, this leaves it one that names none.
void hide_inherited_amd_cards(Strings& environment);

// Sets the variables that say which cards to use.
void show_cards(const std::vector<VisibleCard>& grants, Strings& environment, Company company = Company::kNoAmd);

}  // namespace berth::queue
