// Finding the jobs that a command asks about. They are given one at a time, since there can be millions.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "compat/jobs.h"
#include "model/job.h"
#include "queue/client/client.h"

namespace berth::compat {

using JobVisitor = std::function<void(const ListedJob&)>;

// What --user, --me, --name, --partition, --account, --qos, --nodelist and --state allow, under any of their spellings.
class JobFilter {
 public:
  static Result<JobFilter> of(const Arguments& arguments);

  [[nodiscard]] bool allows(const ListedJob& job) const;
  // The only users whose jobs it can allow. It is empty if they could be anyone's.
  [[nodiscard]] std::vector<std::uint32_t> owners() const;

 private:
  Strings users_;
  Strings names_;
  Strings partitions_;
  Strings accounts_;
  Strings qualities_of_service_;
  Strings nodes_;
  Strings states_;
};

struct JobSearch {
  std::vector<JobId> ids;           // Empty for all.
  std::optional<Time> ended_since;  // Nothing for none that has ended.
  JobFilter filter;
};

// In the order of their ids, with an array's waiting tasks after its others.
Result<> find_jobs(queue::Client& client, const JobSearch& search, const JobVisitor& visit);
// Gives each of the tasks that wait together as a job of its own, and any other job as it is.
void each_task(const ListedJob& job, const JobVisitor& visit);

}  // namespace berth::compat
