// detection [HISTORIES [FIRST_SEED]]
//
// Runs `berth suspects` on simulated histories of 6,000 jobs, and prints how often it names what is faulty and what is
// healthy. It exits with 1 if a row misses its bound.

#include <span>

#include "health/suspects.h"
#include "site.h"

namespace berth {
namespace {

struct Row {
  Scenario scenario;
  double least_found = 0;
};

std::vector<Row> rows() {
  using Sweep = Scenario::Sweep;
  std::vector<Row> all = {
      {{.title = "all healthy, no sweep, no favourite hosts", .favourite_hosts = false, .sweep = Sweep::kNone}},
      {{.title = "all healthy"}},
      {{.title = "all healthy, sweep with numbered names", .sweep = Sweep::kNumbered}},
      {{.title = "all healthy, sweep with unrelated names", .sweep = Sweep::kUnrelatedNames}},
      {{.title = "all healthy, sweep named like good work", .sweep = Sweep::kLikeGoodWork}},
      {{.title = "all healthy, no two names alike", .every_name_differs = true, .sweep = Sweep::kUnrelatedNames}},
      {{.title = "card fails 30%, mostly wide jobs", .bad_cards = 1, .wide_jobs = true}, 0.9},
      {{.title = "card fails 30%, and changes hosts", .bad_cards = 1, .card_moves = true}, 0.9},
      {{.title = "card fails 30%, no two names alike", .bad_cards = 1, .every_name_differs = true}},
      {{.title = "two cards of one host fail 30%", .bad_cards = 2}},
      {{.title = "host fails 30%", .bad_host = true}, 0.9},
      {{.title = "host fails 10%", .bad_host = true, .extra = 0.1}}};
  for (const int percent : {100, 50, 30, 25, 20, 15, 10, 5})
    all.push_back({{.title = fmt::format("card fails {}%", percent), .bad_cards = 1, .extra = percent / 100.0},
                   percent >= 30 ? 0.9 : 0});
  return all;
}

bool measure(const Row& row, std::uint64_t histories, std::uint64_t first_seed) {
  double found = 0;
  double wrong_cards = 0;
  double wrong_hosts = 0;
  const double each = 1.0 / static_cast<double>(histories);
  for (std::uint64_t seed = first_seed; seed < first_seed + histories; ++seed) {
    SimulatedSite site(row.scenario, seed);
    health::TrialLog log;
    for (const Record& record : site.history(6000)) log.add(record, false);
    const Suspects suspects = health::judge(std::move(log).finish(), health::FaultIndex({}));
    const auto count = [&](const std::vector<Suspicion>& all, bool is_bad) {
      return static_cast<std::size_t>(std::ranges::count_if(all, [&](const Suspicion& one) {
        const bool truth = one.card.uuid.empty() ? site.is_bad_host(one.card.host) : site.is_bad_card(one.card.uuid);
        return one.verdict == Suspicion::Verdict::kSuspect && truth == is_bad;
      }));
    };
    if (count(suspects.cards, true) == row.scenario.bad_cards &&
        (count(suspects.hosts, true) > 0) == row.scenario.bad_host)
      found += each;
    if (count(suspects.cards, false) > 0) wrong_cards += each;
    if (count(suspects.hosts, false) > 0) wrong_hosts += each;
  }
  const bool holds = found >= row.least_found && wrong_cards < 0.05;
  const bool has_fault = row.scenario.bad_cards > 0 || row.scenario.bad_host;
  fmt::print("{:44} {:>6} {:11.1f}% {:11.1f}%{}\n", row.scenario.title,
             has_fault ? fmt::format("{:.1f}%", 100 * found) : "-", 100 * wrong_cards, 100 * wrong_hosts,
             holds ? "" : "  MISSED");
  return holds;
}

}  // namespace
}  // namespace berth

int main(int count, char** values) {
  const std::span arguments(values, static_cast<std::size_t>(count));
  const auto number = [&](std::size_t at, std::uint64_t usual) {
    return at < arguments.size() ? berth::to_number<std::uint64_t>(arguments[at]).value_or(usual) : usual;
  };
  fmt::print("{:44} {:>6} {:>12} {:>12}\n", "", "named", "healthy card", "healthy host");
  bool all_hold = true;
  for (const berth::Row& row : berth::rows()) all_hold = berth::measure(row, number(1, 100), number(2, 1)) && all_hold;
  return all_hold ? 0 : 1;
}
