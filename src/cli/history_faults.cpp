#include "cli/history_faults.h"

#include <algorithm>

#include "health/fault_index.h"

namespace berth::cli {

Result<std::vector<views::HeldFault>> find_faults(const HistorySearch& search, std::optional<std::size_t> latest) {
  const history::Query& query = search.query;
  const std::vector<Gpu> cards = query.gpu ? TRY(search.store->cards(*query.gpu)) : std::vector<Gpu>();
  const auto is_of_card = [&](const Fault& fault) {
    return !query.gpu || query.gpu->matches({.uuid = fault.uuid, .pci = fault.pci, .host = fault.host}) ||
           std::ranges::any_of(cards, [&](const Gpu& card) { return fault.is_of(card); });
  };
  const auto is_wanted = [&](const Record& job) {
    return search.admits(job) &&
           (query.job.empty() || job.job == query.job || job.raw_job == query.job ||
            job.job.starts_with(query.job + "_")) &&
           (query.user.empty() || job.user == query.user) && (query.name.empty() || job.name == query.name) &&
           (query.states.empty() || std::ranges::count(query.states, job.outcome.state) > 0);
  };
  const bool asks_of_jobs = !query.job.empty() || !query.user.empty() || !query.name.empty() || !query.states.empty();

  const std::vector<Fault> all =
      without_echoes(TRY(search.store->faults(query.since.value_or(Time()), query.until.value_or(Time::max()))));
  std::vector<views::HeldFault> found;
  for (auto fault = all.rbegin(); fault != all.rend() && found.size() != latest; ++fault) {
    if ((!query.host.empty() && fault->host != query.host) || !is_of_card(*fault)) continue;
    std::vector<Record> jobs = TRY(health::holders_of(*search.store, *fault));
    if (!asks_of_jobs || std::ranges::any_of(jobs, is_wanted))
      found.push_back({.fault = *fault, .jobs = std::move(jobs)});
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace berth::cli
