#include "views/findings.h"

#include <map>

#include <fmt/core.h>

#include "base/table.h"

namespace berth::views {
namespace {

std::string shown(std::string text) {
  std::ranges::replace(text, '\t', ' ');
  return printable(text);
}

std::string label_of(const Quotation& place) {
  return printable(place.line == 0 ? place.file : fmt::format("{}:{}", place.file, place.line));
}

std::string quotation_text(const Quotation& place, std::size_t width, char sign) {
  const std::string label = label_of(place);
  if (place.line == 0) return place.file.empty() ? "" : fmt::format("  {}\n", label);
  const std::string before = shown(place.before);
  const std::string meant = shown(place.meant);
  const std::string carets =
      std::string(display_width(before), ' ') + std::string(std::max<std::size_t>(1, display_width(meant)), sign);
  return fmt::format("  {}{} | {}{}{}\n  {} | {}{}\n", std::string(width - display_width(label), ' '), label, before,
                     meant, shown(place.after), std::string(width, ' '), carets,
                     place.remark.empty() ? "" : " " + printable(place.remark));
}

std::string finding_text(const Finding& finding, bool coloured) {
  Colour colour = finding.severity == Severity::kError ? Colour::kRed : Colour::kYellow;
  if (finding.severity == Severity::kNote) colour = Colour::kBold;
  std::size_t width = display_width(label_of(finding.place));
  for (const Quotation& other : finding.related) width = std::max(width, display_width(label_of(other)));
  std::string text = fmt::format(
      "{}: {}\n",
      paint(fmt::format("{}[{}]", to_string(finding.severity), finding.rule), coloured ? colour : Colour::kPlain),
      printable(finding.message));
  text += quotation_text(finding.place, width, '^');
  for (const Quotation& other : finding.related) text += quotation_text(other, width, '-');
  return text + fmt::format("  help: {}\n\n", printable(finding.help));
}

}  // namespace

std::string findings_text(const std::vector<Finding>& findings, bool coloured) {
  constexpr std::size_t kMostAlike = 10;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> counts;
  std::string text;
  for (const Finding& finding : findings) {
    if (++counts[{finding.place.file, finding.rule}] <= kMostAlike) text += finding_text(finding, coloured);
  }
  for (const auto& [key, count] : counts) {
    if (count > kMostAlike)
      text += fmt::format("{} more of {} in {}; --json lists them all\n", count - kMostAlike, key.second,
                          printable(key.first));
  }
  return text;
}

std::string findings_tally(const std::vector<Finding>& findings) {
  Strings parts;
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    const auto count = static_cast<std::uint64_t>(std::ranges::count(findings, severity, &Finding::severity));
    if (count > 0) parts.push_back(count_of(count, to_string(severity)));
  }
  return parts.empty() ? "no faults" : join(parts, ", ");
}

std::string explanation_text(const Explanation& explanation, bool coloured) {
  constexpr std::size_t kMostRows = 40;
  std::string text = printable(explanation.summary) + "\n";
  Table table({"WHERE", "HAS", "VERDICT"});
  for (std::size_t i = 0; i < std::min(kMostRows, explanation.rows.size()); ++i) {
    const Explanation::Row& row = explanation.rows[i];
    table.add({{shorten(row.subject, 60)},
               {row.has},
               {row.lacks.empty() ? "suits" : row.lacks, row.lacks.empty() ? Colour::kGreen : Colour::kYellow}});
  }
  if (!explanation.rows.empty()) text += "\n" + table.render(coloured) + "\n";
  if (explanation.rows.size() > kMostRows)
    text += fmt::format("{} more; --json lists them all\n", explanation.rows.size() - kMostRows);
  for (std::size_t i = 0; i < std::min(kMostRows, explanation.failures.size()); ++i) {
    const Explanation::Failures& group = explanation.failures[i];
    text +=
        fmt::format("\n{}: {}\n  {}\n", paint(count_of(group.count, "task"), coloured ? Colour::kBold : Colour::kPlain),
                    printable(group.cause), shorten(group.tasks, 200));
    if (!group.parameters.empty())
      text += fmt::format("  {}with {}\n", group.count > 1 ? "all " : "", printable(shorten(group.parameters, 200)));
  }
  if (explanation.failures.size() > kMostRows)
    text +=
        fmt::format("\n{} more; --json lists them all\n", count_of(explanation.failures.size() - kMostRows, "cause"));
  if (!explanation.failures.empty()) text += "\n";
  for (std::size_t i = 0; i < std::min(kMostRows, explanation.notes.size()); ++i)
    text += fmt::format("note: {}\n", printable(explanation.notes[i]));
  if (!explanation.nearest.empty())
    text += fmt::format("nearest request that would run: {}\n", printable(explanation.nearest));
  if (!explanation.help.empty()) text += fmt::format("help: {}\n", printable(explanation.help));
  return text;
}

}  // namespace berth::views
