#include "health/inquiry.h"

#include <algorithm>
#include <map>

namespace berth::health {
namespace {

// The chance that a healthy site sees any card accused, and as much again for any host.
constexpr double kFalseAlarms = 0.02;

class Inquiry {
 public:
  explicit Inquiry(const Trials& trials) : trials_(trials), comparison_(trials, false), scores_(trials.units.size()) {
    rulings_.of_units.resize(trials.units.size());
    hosts_ = static_cast<double>(std::ranges::count(trials.units, true, &Unit::is_host));
  }

  Rulings run() && {
    // Each round sets jobs aside.
    for (;;) {
      std::optional<std::uint32_t> worst;
      for (std::uint32_t unit = 0; unit < scores_.size(); ++unit) {
        scores_[unit] = comparison_.score(jobs_of(unit));
        if (!ruling(unit).is_suspect) ruling(unit).chance = corrected_chance(unit);
        if (stands_out(unit) && (!worst || scores_[unit] > scores_[*worst])) worst = unit;
      }
      if (!worst) break;
      if (!is_one_users(*worst)) weigh(*worst);
    }
    std::ranges::sort(rulings_.explained);
    return std::move(rulings_);
  }

 private:
  [[nodiscard]] const JobSet& jobs_of(std::uint32_t unit) const { return trials_.units[unit].jobs; }
  Ruling& ruling(std::uint32_t unit) { return rulings_.of_units[unit]; }

  [[nodiscard]] double corrected_chance(std::uint32_t unit) const {
    const double peers = trials_.units[unit].is_host ? hosts_ : static_cast<double>(scores_.size()) - hosts_;
    return std::min(1.0, chance_of(scores_[unit]) * peers);
  }
  [[nodiscard]] bool stands_out(std::uint32_t unit) const { return corrected_chance(unit) < kFalseAlarms; }

  [[nodiscard]] std::uint32_t worst_related(std::uint32_t unit) const {
    return std::ranges::max(trials_.units[unit].related, {}, [&](std::uint32_t each) { return scores_[each]; });
  }

  void explain(std::uint32_t unit) {
    comparison_.set_aside(jobs_of(unit));
    append(rulings_.explained, jobs_of(unit));
  }

  void accuse(std::uint32_t unit) {
    ruling(unit).is_suspect = true;
    explain(unit);
  }

  // A broken program that happens to run here fails for its owner, while everyone else's jobs do as usual.
  bool is_one_users(std::uint32_t unit) {
    struct Own {
      Count seen;
      double expected = 0;
    };
    std::map<std::uint32_t, Own> users;
    std::vector<Part> parts = comparison_.parts_of(jobs_of(unit));
    for (const Part& part : parts) {
      if (!part.has_others()) continue;
      Own& own = users[trials_.user_of_group[part.group]];
      own.seen = {.jobs = own.seen.jobs + part.own.jobs, .failures = own.seen.failures + part.own.failures};
      own.expected += 1.0 * part.own.jobs * (part.all.failures - part.own.failures) / (part.all.jobs - part.own.jobs);
    }
    const auto worst = std::ranges::max_element(
        users, {}, [](const auto& each) { return each.second.seen.failures - each.second.expected; });
    const std::uint32_t user = worst->first;
    std::erase_if(parts, [&](const Part& part) { return trials_.user_of_group[part.group] == user; });
    const double extra = std::min(0.95, extra_failures(worst->second.seen, worst->second.expected).likeliest);
    if (chance_of(excess_score(parts)) < 0.01 || support_for(extra, parts) > -2) return false;

    JobSet theirs = jobs_of(unit);
    std::erase_if(theirs, [&](std::uint32_t job) { return trials_.user_of_group[trials_.jobs[job].group] != user; });
    comparison_.set_aside(theirs);
    ruling(unit).notes.push_back(
        fmt::format("jobs of {} fail more often here than elsewhere, and other users' do not", trials_.users[user]));
    return true;
  }

  // The cards that share so many jobs with this one that they could as well be the faulty one.
  [[nodiscard]] std::vector<std::uint32_t> rivals_of(std::uint32_t card) const {
    constexpr double kClearLead = 3;  // A likelihood ratio of 20.
    std::vector<std::uint32_t> rivals;
    for (std::uint32_t other = 0; other < scores_.size(); ++other) {
      const double lead = lead_of(scores_[card], scores_[other]);
      if (other == card || trials_.units[other].is_host || scores_[other] <= 0 || lead > kClearLead) continue;
      if (chance_of(comparison_.score_without(jobs_of(card), jobs_of(other))) > 0.01) rivals.push_back(other);
    }
    return rivals;
  }

  // The logarithm of how much better one score accounts for the failures than another.
  static double lead_of(double score, double other) { return ((score * score) - (other * other)) / 2; }

  // Whether its worst one, two or three cards account for the failures clearly better than the whole host does.
  [[nodiscard]] bool few_cards_explain(std::uint32_t host) const {
    std::vector<std::uint32_t> cards = trials_.units[host].related;
    std::ranges::sort(cards, std::greater(), [&](std::uint32_t each) { return scores_[each]; });
    JobSet jobs;
    for (std::size_t count = 1; count <= std::min<std::size_t>(3, cards.size() / 2); ++count) {
      jobs = together(jobs, jobs_of(cards[count - 1]));
      // Each further card is a further choice, which chance can favour.
      if (lead_of(comparison_.score(jobs), scores_[host]) > 2.0 * static_cast<double>(count)) return true;
    }
    return false;
  }

  [[nodiscard]] bool is_more_than_its_host(std::uint32_t card, std::uint32_t host) const {
    if (few_cards_explain(host)) return true;
    JobSet around;
    for (const std::uint32_t each : trials_.units[card].related) around = together(around, jobs_of(each));
    const auto cards = static_cast<double>(trials_.units[host].related.size());
    if (chance_of(comparison_.score_within(jobs_of(card), around)) * cards < 0.005) return true;
    return scores_[card] >= scores_[host] && chance_of(comparison_.score_without(around, jobs_of(card))) > 0.05;
  }

  void weigh(std::uint32_t worst) {
    const std::uint32_t card = trials_.units[worst].is_host ? worst_related(worst) : worst;
    const std::uint32_t host = trials_.units[worst].is_host ? worst : worst_related(worst);
    if (!stands_out(card) || !is_more_than_its_host(card, host)) {
      if (chance_of(scores_[host]) < 0.01) return worst != host && is_one_users(host) ? void() : accuse(host);
      ruling(card).notes.emplace_back(
          "more jobs fail here than elsewhere, and it is too early to tell the card from its host");
      return explain(card);
    }
    if (worst != card && is_one_users(card)) return;

    std::vector<std::uint32_t> group = rivals_of(card);
    if (group.empty()) {
      if (jobs_of(host) == jobs_of(card))
        ruling(card).notes.emplace_back("all of its host's jobs had it, so the fault may as well be the host's");
      return accuse(card);
    }
    group.push_back(card);
    Strings names;
    for (const std::uint32_t each : group) names.push_back(short_uuid(trials_.units[each].card.uuid));
    std::ranges::sort(names);
    for (const std::uint32_t each : group)
      ruling(each).notes.push_back(fmt::format(
          "jobs that have {} together fail more often than elsewhere; run some on each alone to tell which is at fault",
          join(names, ", ")));
    const std::vector<std::uint32_t>& all = trials_.units[host].related;
    std::ranges::all_of(all, [&](std::uint32_t each) { return std::ranges::count(group, each) > 0; }) ? accuse(host)
                                                                                                      : explain(card);
  }

  const Trials& trials_;
  Comparison comparison_;
  std::vector<double> scores_;
  double hosts_ = 0;
  Rulings rulings_;
};

}  // namespace

Rulings inquire(const Trials& trials) { return Inquiry(trials).run(); }

}  // namespace berth::health
