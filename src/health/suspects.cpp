#include "health/suspects.h"

#include <algorithm>
#include <map>

#include "health/inquiry.h"

namespace berth::health {
namespace {

using Verdict = Suspicion::Verdict;

// With fewer jobs that can be compared, even a card that fails every other one would probably go unnamed.
constexpr std::uint32_t kEnoughJobs = 20;

std::vector<Suspicion::Affected> users_of(const Trials& trials, const Unit& unit) {
  std::map<std::uint32_t, Suspicion::Affected> by_number;
  for (const std::uint32_t job : unit.jobs) {
    Suspicion::Affected& user = by_number[trials.user_of_group[trials.jobs[job].group]];
    ++user.jobs;
    if (trials.jobs[job].failed) ++user.failures;
  }
  std::vector<Suspicion::Affected> users;
  for (auto& [number, user] : by_number) {
    user.user = trials.users[number];
    if (user.failures > 0) users.push_back(std::move(user));
  }
  std::ranges::sort(
      users, [](const auto& a, const auto& b) { return std::tie(b.failures, a.user) < std::tie(a.failures, b.user); });
  return users;
}

// `healthy` lacks the jobs that suspects explain. What cannot be compared is expected to end as it did.
void count_failures(const Unit& unit, const Comparison& every, const Comparison& healthy, Suspicion& suspicion) {
  const bool is_suspect = suspicion.verdict == Verdict::kSuspect;
  for (const Part& part : every.parts_of(unit.jobs)) suspicion.failures += part.own.failures;
  suspicion.jobs = unit.jobs.size();

  Count compared;
  double expected = 0;
  for (const Part& part : (is_suspect ? every : healthy).parts_of(unit.jobs)) {
    Count others = healthy.of_group(part.group);
    if (!is_suspect) others = {.jobs = others.jobs - part.own.jobs, .failures = others.failures - part.own.failures};
    if (others.jobs == 0) continue;
    compared = {.jobs = compared.jobs + part.own.jobs, .failures = compared.failures + part.own.failures};
    expected += 1.0 * part.own.jobs * others.failures / others.jobs;
  }
  suspicion.expected = expected + static_cast<double>(suspicion.failures - compared.failures);
  if (compared.jobs > 0) suspicion.extra = extra_failures(compared, expected);
  if (!is_suspect && compared.jobs < kEnoughJobs) suspicion.verdict = Verdict::kTooFewJobs;
}

}  // namespace

Suspects judge(const Trials& trials, const FaultIndex& faults) {
  const Rulings rulings = inquire(trials);
  const Comparison every(trials, true);
  Comparison healthy(trials, true);
  healthy.set_aside(rulings.explained);
  std::vector<Fault> grave = faults.all();
  std::erase_if(grave, [](const Fault& fault) { return fault.cause == Cause::kApplication; });

  Suspects found{.jobs = trials.jobs.size()};
  for (std::size_t i = 0; i < trials.units.size(); ++i) {
    const Unit& unit = trials.units[i];
    const Ruling& ruling = rulings.of_units[i];
    Suspicion suspicion{.card = unit.card,
                        .verdict = ruling.is_suspect ? Verdict::kSuspect : Verdict::kNoEvidence,
                        .chance = ruling.chance,
                        .users = users_of(trials, unit),
                        .notes = ruling.notes};
    count_failures(unit, every, healthy, suspicion);
    for (const std::uint32_t host : unit.is_host ? std::vector<std::uint32_t>() : unit.related) {
      suspicion.hosts.push_back(trials.units[host].card.host);
      suspicion.host_is_suspect =
          suspicion.host_is_suspect || (rulings.of_units[host].is_suspect && suspicion.hosts.back() == unit.card.host);
    }
    // Its host's failures are no evidence against it, however many jobs it had.
    if (suspicion.host_is_suspect && !ruling.is_suspect && suspicion.jobs >= kEnoughJobs)
      suspicion.verdict = Verdict::kNoEvidence;
    std::ranges::copy_if(grave, std::back_inserter(suspicion.faults), [&](const Fault& fault) {
      return unit.is_host ? fault.host == unit.card.host : fault.is_of(unit.card);
    });
    (unit.is_host ? found.hosts : found.cards).push_back(std::move(suspicion));
  }
  const auto place = [](const Suspicion& each) {
    const bool is_suspect = each.verdict == Verdict::kSuspect;
    return std::tuple(!is_suspect, is_suspect ? each.chance : 0, std::string_view(each.card.host), each.card.index,
                      each.card.minor, std::string_view(each.card.uuid));
  };
  std::ranges::sort(found.cards, {}, place);
  std::ranges::sort(found.hosts, {}, place);
  return found;
}

Result<Suspects> find_suspects(history::Store& store, history::Query query, const FaultIndex& faults) {
  query.in_brief = true;
  TrialLog log;
  TRY(store.find(query, [&](const Record& record) {
    const bool was_cut_off = record.outcome.state == JobState::kRequeued || record.outcome.state == JobState::kLost;
    log.add(record, was_cut_off && std::ranges::any_of(faults.of(record), &Fault::breaks_jobs));
  }));
  return judge(std::move(log).finish(), faults);
}

}  // namespace berth::health
