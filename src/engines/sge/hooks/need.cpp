#include "engines/sge/hooks/need.h"

#include <algorithm>

#include "engines/sge/applied.h"
#include "formats/sge/job_file.h"
#include "sys/environment.h"
#include "sys/files.h"

namespace berth::engines::sge {
namespace {

using formats::sge::ActiveJob;

// The job's own script runs on its master host, and is the only one to have a `config` in the job's folder.
bool is_master_host(const ActiveJob& job) { return sys::exists(job.job_folder + "/config"); }

Result<std::string> read_execds_copy(const ActiveJob& job) {
  const std::string stem = fmt::format("{}/jobs/{:02}/{:04}/{:04}", sys::parent_of(sys::parent_of(job.job_folder)),
                                       job.number / 100'000'000, job.number / 10'000 % 10'000, job.number % 10'000);
  const std::string common = stem + "/common";
  return sys::read_file(sys::exists(common) ? common : fmt::format("{}.{}", stem, job.task));
}

Need need_in_file(const formats::sge::JobFile& file, const Applied& applied, const ActiveJob& job) {
  Need need{.count = file.request.cards_on_host(job.slots, is_master_host(job)), .ids = file.granted_ids};
  // A parallel task on the master host is told the slots of all hosts together.
  if (file.granted_thousandths) need.count = std::min(need.count, (*file.granted_thousandths + 999) / 1000);
  need.ids.resize(std::min<std::size_t>(need.ids.size(), need.count));
  if (!need.ids.empty()) need.map = applied.resource;
  if (!file.asks_for_certain_ids) need.substitutes = applied.ids_on(job.record.host);
  return need;
}

Need need_in_grants(const std::vector<formats::sge::GrantedCount>& grants, const ActiveJob& job) {
  if (grants.empty()) return {};
  const auto cards = [&](const formats::sge::GrantedCount& grant) {
    return grant.cards_on_host(job.slots, is_master_host(job));
  };
  const formats::sge::GrantedCount& least = *std::ranges::min_element(grants, {}, cards);
  Need need{.count = cards(least)};
  if (least.map.empty()) return need;
  for (const std::string_view id : words(sys::find_variable(job.environment, "SGE_HGR_" + least.map))) {
    if (need.ids.size() < need.count) need.ids.emplace_back(id);
  }
  return need;
}

}  // namespace

Result<Need> need_of(const std::string& folder, const ActiveJob& job) {
  const Applied applied = read_applied(folder).value_or(Applied());
  const Result<std::string> copy = read_execds_copy(job);
  // It is the better evidence, where berth can read it. SGE_HGR_ has the ids of the job's last host on every host.
  const Result<formats::sge::JobFile> file = copy.and_then(
      [&](const std::string& bytes) { return formats::sge::read_job_file(bytes, applied.resource, job.record.host); });
  if (file) return need_in_file(*file, applied, job);

  std::vector<formats::sge::GrantedCount> grants;
  for (const std::string& variable : job.environment) {
    const std::string_view name = cut(variable, '=').first;
    if (name == formats::sge::kScopedGrant)
      return bad_input("its request has a scope, and berth cannot read execd's copy of it: {}", file.error().message);
    if (auto grant = formats::sge::grant_in_name(name)) grants.push_back(*std::move(grant));
  }
  // The job was submitted before there was a JSV.
  if (grants.empty() && copy) {
    if (const auto amount = formats::sge::thousandths_in_job_file(*copy, applied.resource))
      grants.push_back({.per = applied.per, .thousandths = *amount});
  }
  return need_in_grants(grants, job);
}

}  // namespace berth::engines::sge
