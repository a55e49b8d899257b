#include "health/trials.h"

#include <algorithm>
#include <array>

#include "engine_list/engine_list.h"
#include "model/record_version1.h"

namespace berth::health {
namespace {

// A group smaller than this has too little to compare within.
constexpr std::uint32_t kSmallestGroup = 5;

// "sweep-17" and "sweep-18" are the same work.
std::string without_numbers(std::string_view user_and_name) {
  std::string stem(user_and_name);
  const auto name = stem.begin() + static_cast<std::ptrdiff_t>(stem.find('\n'));
  stem.erase(std::remove_if(name, stem.end(), [](char c) { return c >= '0' && c <= '9'; }), stem.end());
  return stem;
}

template <class Numbers, class Key>
std::uint32_t number_for(Numbers& numbers, const Key& key) {
  return numbers.try_emplace(key, static_cast<std::uint32_t>(numbers.size())).first->second;
}

void relate(Unit& unit, std::uint32_t other) {
  if (std::ranges::count(unit.related, other) == 0) unit.related.push_back(other);
}

}  // namespace

std::uint32_t TrialLog::unit_for(const std::string& key, bool is_host) {
  const std::uint32_t unit = number_for(units_, key);
  if (unit == trials_.units.size()) trials_.units.push_back({.is_host = is_host});
  return unit;
}

std::uint32_t TrialLog::job_for(const Record& record, bool failed) {
  const auto fresh = static_cast<std::uint32_t>(runs_.size());
  const bool may_have_other_nodes = engine_list::scope_of(record.engine) == engine_list::Scope::kCluster;
  if (may_have_other_nodes && !record.host.empty()) {
    // A job that is over gets no more nodes, and a small table is a quick one.
    if (attempts_.size() >= most_attempts_) {
      std::erase_if(attempts_, [&](const auto& entry) { return runs_[entry.second.first].ended < record.moment(); });
      most_attempts_ = std::max(most_attempts_, 2 * attempts_.size());
    }
    const std::uint64_t host = stable_hash(record.host);
    key_.assign(record.own_number()).append("\n").append(record.cluster).append("\n").append(record.user);
    const auto [known, is_new] = attempts_.try_emplace(stable_hash(key_) + record.attempt, fresh, host);
    auto& [job, first_host] = known->second;
    // Ids wrap, and Grid Engine does not count reruns.
    if (!is_new && first_host != host && record.moment() <= runs_[job].ended) {
      trials_.jobs[job].failed = trials_.jobs[job].failed || failed;
      return job;
    }
    known->second = {fresh, host};
  }
  key_.assign(record.user).append("\n").append(record.name);
  runs_.push_back(
      {.work = number_for(names_, key_), .started = record.moment(), .ended = record.ended.value_or(record.moment())});
  trials_.jobs.push_back({.failed = failed});
  return fresh;
}

std::uint32_t TrialLog::unit_for_card(const Gpu& card, const std::string& place, std::uint32_t host) {
  const std::string& uuid = card.card_uuid();
  const std::uint32_t own = unit_for(uuid.empty() ? card.place_key(place) : uuid, false);
  Unit& unit = trials_.units[own];
  if (unit.jobs.empty() || unit.card.host != place || unit.card.pci != card.pci || unit.card.index != card.index) {
    unit.card = card;
    std::tie(unit.card.uuid, unit.card.host, unit.card.parent) = std::tuple(uuid, place, "");
    trials_.units[host].card.host = place;
    relate(unit, host);
    relate(trials_.units[host], own);
  }
  return own;
}

// Whether a job counts by its steps must not turn on how it ended, or its failures would have nothing to be compared
// with.
void TrialLog::add(const Record& record, bool had_hardware_fault) {
  // Plain programs take card 0, and the jobs that they crowd out would make that card a suspect.
  if (!had_hardware_fault && contains(record.note, kOutsideTheQueue)) return;
  if (!record.note.empty() && contains(record.note, version1::sentence_of(Caveat::Kind::kMayBeForged, ""))) return;
  std::vector<JobStep> steps = record.steps.all();
  std::erase_if(steps, [](const JobStep& step) { return !step.cards || step.cards->empty(); });
  const auto has_some_cards = [&](const JobStep& step) { return record.cards_of(step).size() < record.gpus.size(); };
  const JobState state = record.outcome.state;
  if (std::ranges::any_of(steps, has_some_cards)) {
    for (const JobStep& step : steps) {
      Record part = record.of_step(step);
      part.name = fmt::format("{}.{}", record.name, step.name);
      if (step.has_failed() || step.outcome.state == JobState::kCompleted) add_trial(part, step.has_failed());
    }
  } else if (state == JobState::kCompleted) {
    add_trial(record, std::ranges::any_of(steps, &JobStep::has_failed));
  } else if (state == JobState::kFailed || state == JobState::kNodeFail ||
             (had_hardware_fault && (state == JobState::kRequeued || state == JobState::kLost))) {
    add_trial(record, true);
  }
}

void TrialLog::add_trial(const Record& record, bool failed) {
  if (record.gpus.empty()) return;
  const std::uint32_t job = job_for(record, failed);
  for (const Gpu& card : record.gpus) {
    const std::string& place = card.host.empty() ? record.host : card.host;
    const std::uint32_t host = unit_for(key_.assign(" ").append(place), true);
    const std::uint32_t own = unit_for_card(card, place, host);
    for (const std::uint32_t each : {own, host}) {
      std::vector<std::uint32_t>& jobs = trials_.units[each].jobs;
      if (jobs.empty() || jobs.back() != job) jobs.push_back(job);
    }
    if (runs_[job].cards++ == 0) runs_[job].first_card = own;
  }
}

// Whether a job is left out must turn only on the jobs before it, or leaving it out would favour one outcome.
void TrialLog::mark_retries() {
  constexpr Seconds kPause{3600};
  struct Streak {
    const Run* last = nullptr;
    int failures = 0;
  };
  std::vector<Streak> streaks(trials_.user_of_group.size());
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    Trial& job = trials_.jobs[i];
    Streak& streak = streaks[job.group];
    if (streak.last == nullptr || streak.last->first_card != runs_[i].first_card ||
        runs_[i].started > streak.last->ended + kPause)
      streak.failures = 0;
    job.is_retry = streak.failures >= 2;
    streak = {.last = &runs_[i], .failures = job.failed ? streak.failures + 1 : 0};
  }
}

Trials TrialLog::finish() && {
  // For each name, ever wider ideas of the same work: the name itself, the name without its numbers, and the user.
  std::vector<std::array<std::uint32_t, 3>> kinds(names_.size());
  std::unordered_map<std::string, std::uint32_t> stems;
  std::unordered_map<std::string, std::uint32_t> users;
  for (const auto& [text, name] : names_)
    kinds[name] = {name, number_for(stems, without_numbers(text)),
                   number_for(users, std::string(cut(text, '\n').first))};
  trials_.users.resize(users.size());
  for (const auto& [user, number] : users) trials_.users[number] = user;

  // Each job joins the narrowest group that is large enough. A wide job has more ways to fail than a narrow one.
  struct Level {
    std::size_t kind;
    bool by_width;
  };
  std::vector<std::uint32_t> left(runs_.size());
  std::ranges::generate(left, [next = 0U]() mutable { return next++; });
  for (const Level level : {Level{0, true}, {0, false}, {1, true}, {1, false}, {2, true}, {2, false}}) {
    const auto key = [&](std::uint32_t job) {
      return std::uint64_t{kinds[runs_[job].work].at(level.kind)} << 32U | (level.by_width ? runs_[job].cards : 0);
    };
    std::unordered_map<std::uint64_t, std::pair<std::uint32_t, std::optional<std::uint32_t>>> groups;
    for (const std::uint32_t job : left) ++groups[key(job)].first;
    std::erase_if(left, [&](std::uint32_t job) {
      auto& [size, group] = groups[key(job)];
      if (size < kSmallestGroup && (level.kind < 2 || level.by_width)) return false;
      if (!group) {
        group = trials_.user_of_group.size();
        trials_.user_of_group.push_back(kinds[runs_[job].work][2]);
      }
      trials_.jobs[job].group = *group;
      return true;
    });
  }
  mark_retries();
  // A later node of a job can come after other jobs have started.
  for (Unit& unit : trials_.units) {
    if (!std::ranges::is_sorted(unit.jobs)) std::ranges::sort(unit.jobs);
    unit.jobs.erase(std::ranges::unique(unit.jobs).begin(), unit.jobs.end());
  }
  return std::move(trials_);
}

}  // namespace berth::health
