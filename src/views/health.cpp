#include "views/health.h"

#include <algorithm>
#include <map>

namespace berth::views {
namespace {

using Verdict = Suspicion::Verdict;

std::string extra_of(const Suspicion& suspicion) {
  const std::optional<Suspicion::Extra>& extra = suspicion.extra;
  return extra ? fmt::format("{:.0f}% ({:.0f}% to {:.0f}%)", 100 * extra->likeliest, 100 * extra->least,
                             100 * extra->most)
               : "";
}

std::string subject_of(const Suspicion& suspicion, bool is_host) {
  const Gpu& card = suspicion.card;
  if (is_host) return "host " + card.host;
  Strings place = {card.index ? fmt::format("{}:{}", card.host, *card.index) : card.host, card.pci, card.model,
                   card.simulated ? "simulated" : ""};
  std::erase(place, "");
  const std::string number =
      card.minor ? fmt::format("/dev/nvidia{}", *card.minor) : fmt::format("IDX {}", card.slurm_index.value_or(0));
  return fmt::format("card {} ({})", card.uuid.empty() ? number : card.uuid, join(place, ", "));
}

std::string tally_of(const std::vector<Fault>& faults) {
  std::map<std::string, std::vector<const Fault*>> sorts;
  for (const Fault& fault : faults)
    sorts[fmt::format("{} ({})", what_happened(fault), label_of(fault))].push_back(&fault);
  Strings parts;
  for (const auto& [sort, each] : sorts)
    parts.push_back(
        fmt::format("{}: {}, last at {}", sort, count_of(each.size(), "time"), format_local(each.back()->time)));
  return join(parts, "; ");
}

}  // namespace

Table fault_table(const std::vector<HeldFault>& faults) {
  Table table({"TIME", "HOST", "CARD", "PCI", "FAULT", "CAUSE", "JOB", "WHAT HAPPENED"});
  for (const auto& [fault, jobs] : faults) {
    Strings names;
    for (const Record& job : jobs) names.push_back(fmt::format("{} ({})", job.job, job.user));
    table.add({{format_local(fault.time)},
               {fault.host},
               {short_uuid(fault.uuid)},
               {fault.pci},
               {label_of(fault)},
               {std::string(to_string(fault.cause)), fault.cause == Cause::kHardware ? Colour::kRed : Colour::kPlain},
               {join(names, ", ")},
               {what_happened(fault)}});
  }
  return table;
}

Strings evidence_against(const Suspicion& suspicion, bool is_host) {
  constexpr std::size_t kMostUsers = 6;
  const bool is_suspect = suspicion.verdict == Verdict::kSuspect;
  Strings lines = {fmt::format("{}: {}", is_suspect ? "suspect" : "note", subject_of(suspicion, is_host)),
                   fmt::format("{} of {} failed, against {:.1f} expected from the same work elsewhere",
                               suspicion.failures, count_of(suspicion.jobs, "job"), suspicion.expected)};
  if (is_suspect) {
    if (suspicion.extra)
      lines.push_back(fmt::format(
          "it fails about {} of the jobs that would have completed; the range is a 95% interval", extra_of(suspicion)));
    lines.push_back(fmt::format(
        "the chance of any healthy {} here looking as bad is {}", is_host ? "host" : "card",
        suspicion.chance < 1e-6 ? "under one in a million" : fmt::format("1 in {:.0f}", 1 / suspicion.chance)));
    Strings users;
    for (const Suspicion::Affected& each : suspicion.users) {
      if (users.size() < kMostUsers)
        users.push_back(
            fmt::format("{} {} of {}", each.user.empty() ? "unknown" : each.user, each.failures, each.jobs));
    }
    if (suspicion.users.size() > kMostUsers)
      users.push_back(fmt::format("and {} more", suspicion.users.size() - kMostUsers));
    lines.push_back("users affected: " + join(users, ", "));
  }
  if (suspicion.hosts.size() > 1) lines.push_back("it has been in " + join(suspicion.hosts, ", "));
  if (is_suspect || !suspicion.faults.empty())
    lines.push_back("hardware events: " + (suspicion.faults.empty() ? "none on record" : tally_of(suspicion.faults)));
  append(lines, suspicion.notes);
  return lines;
}

std::string summary_of(const Suspects& suspects) {
  if (suspects.jobs == 0)
    return "History has no job that completed or failed on a card. Jobs from an old log count once\n"
           "`berth history sync --cluster --since DATE` has fetched their states.";
  const auto count = [](const std::vector<Suspicion>& all, Verdict verdict) {
    return static_cast<std::uint64_t>(std::ranges::count(all, verdict, &Suspicion::verdict));
  };
  const std::uint64_t named = count(suspects.cards, Verdict::kSuspect) + count(suspects.hosts, Verdict::kSuspect);
  const std::uint64_t unjudged = count(suspects.cards, Verdict::kTooFewJobs);
  return fmt::format(
      "{} among {} on {}, from {}.{}", named == 0 ? "No suspect" : count_of(named, "suspect"),
      count_of(suspects.cards.size(), "card"), count_of(suspects.hosts.size(), "host"), count_of(suspects.jobs, "job"),
      unjudged == 0 ? "" : fmt::format(" For {}, too few jobs can be compared.", count_of(unjudged, "card")));
}

bool is_noteworthy(const Suspicion& suspicion, bool is_host) {
  return suspicion.verdict == Verdict::kSuspect || !suspicion.notes.empty() ||
         (!is_host && std::ranges::count(suspicion.faults, Cause::kHardware, &Fault::cause) > 0);
}

std::string suspects_text(const Suspects& suspects, bool coloured) {
  std::string named;
  std::string noted;
  for (const std::vector<Suspicion>* const all : {&suspects.hosts, &suspects.cards}) {
    for (const Suspicion& each : *all) {
      if (!is_noteworthy(each, all == &suspects.hosts)) continue;
      const bool is_suspect = each.verdict == Verdict::kSuspect;
      Strings lines = evidence_against(each, all == &suspects.hosts);
      for (std::string& line : lines) line = printable(line);
      if (coloured) lines[0] = paint(lines[0], is_suspect ? Colour::kRed : Colour::kYellow);
      (is_suspect ? named : noted) += join(lines, "\n  ") + "\n\n";
    }
  }
  return named + noted + summary_of(suspects) + "\n";
}

Table suspects_table(const std::vector<Suspicion>& all) {
  Table table({"HOST", "INDEX", "UUID", "VERDICT", "JOBS", "FAILURES", "EXPECTED", "EXTRA (95% INTERVAL)", "EVENTS"});
  for (const Suspicion& each : all) {
    table.add(
        {{each.card.host},
         {each.card.index ? std::to_string(*each.card.index) : ""},
         {short_uuid(each.card.uuid)},
         {std::string(to_string(each.verdict)), each.verdict == Verdict::kSuspect ? Colour::kRed : Colour::kPlain},
         {std::to_string(each.jobs)},
         {std::to_string(each.failures)},
         {fmt::format("{:.1f}", each.expected)},
         {extra_of(each)},
         {std::to_string(each.faults.size())}});
  }
  return table;
}

}  // namespace berth::views
