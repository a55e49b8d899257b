// execd keeps a binary copy of each job that it runs, in its folder `jobs`. The job's owner cannot alter it. Its format
// is not documented.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "formats/sge/grant.h"

namespace berth::formats::sge {

// What the copy says of one resource on one host.
struct JobFile {
  ScopedRequest request;
  bool asks_for_certain_ids = false;  // As in "-l gpu=1(gpu2)".
  // What the scheduler set aside on the host, with an RSMAP's ids. It keeps no such list for a job that also uses a
  // consumable of a queue.
  std::optional<std::uint32_t> granted_thousandths;
  Strings granted_ids;
};

// For Open Cluster Scheduler 9.0 and 9.1.
Result<JobFile> read_job_file(std::string_view bytes, std::string_view resource, std::string_view host);

// For Grid Engine 8.1.9. The request is taken as stated, without a complex's default.
std::optional<std::uint32_t> thousandths_in_job_file(std::string_view bytes, std::string_view resource);

}  // namespace berth::formats::sge
