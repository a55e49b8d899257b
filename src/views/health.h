#pragma once

#include <string>
#include <vector>

#include "base/table.h"
#include "base/text.h"
#include "model/fault.h"
#include "model/record.h"
#include "model/suspect.h"

namespace berth::views {

// What people see of faults and suspects.

struct HeldFault {
  Fault fault;
  std::vector<Record> jobs;
};

Table fault_table(const std::vector<HeldFault>& faults);

// The first line names it, and the others are its evidence.
Strings evidence_against(const Suspicion& suspicion, bool is_host);
// "1 suspect among 64 cards on 8 hosts, ..."
std::string summary_of(const Suspects& suspects);
// A card or host that is not a suspect is worth a word if it has notes or hardware faults.
bool is_noteworthy(const Suspicion& suspicion, bool is_host);

std::string suspects_text(const Suspects& suspects, bool coloured);
Table suspects_table(const std::vector<Suspicion>& all);

}  // namespace berth::views
