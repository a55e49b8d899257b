#include "check/at_submission.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <vector>

#include "check/check.h"
#include "check/site.h"
#include "check/this_host.h"
#include "model/request.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/worker.h"

namespace berth::check {
namespace {

Result<std::vector<Finding>> faults_in_script(const Submitted& submitted, std::string_view script) {
  Library library;
  if (submitted.is_for_this_hosts_slurm && !lacks_node_files()) static_cast<void>(add_slurm_files(library));
  TRY(library.add_text(submitted.path, script));
  std::vector<Finding> findings = check_sites(TRY(library.sites(std::nullopt, false)));
  std::erase_if(findings, [&](const Finding& each) {
    return each.severity == Severity::kNote || each.place.file != submitted.path;
  });
  return findings;
}

Result<std::string> describe_faults(const Submitted& submitted) {
  constexpr std::size_t kMostShown = 5;
  std::vector<Finding> findings = TRY(faults_in_script(submitted, submitted.script));
  if (!findings.empty() && !submitted.options.empty()) {
    const std::vector<Finding> as_submitted =
        TRY(faults_in_script(submitted, with_directives(submitted.script, submitted.prefix, submitted.options)));
    std::erase_if(findings, [&](const Finding& each) {
      return std::ranges::count(as_submitted, each.rule, &Finding::rule) == 0;
    });
  }
  std::string text;
  for (const Finding& each : findings | std::views::take(kMostShown)) {
    text += printable(fmt::format("berth: {}:{}: {}: {} [{}]", submitted.path, each.place.line,
                                  to_string(each.severity), each.message, each.rule)) +
            '\n';
    if (!each.help.empty()) text += fmt::format("  help: {}\n", printable(each.help));
  }
  if (findings.size() > kMostShown)
    text += fmt::format("berth: `berth check` lists {} more\n", findings.size() - kMostShown);
  return text;
}

}  // namespace

std::string with_directives(std::string_view script, std::string_view prefix, const Strings& options) {
  std::string text;
  while (!script.empty()) {
    const auto [line, rest] = cut(script, '\n');
    if (!trim(line).empty() && !trim(line).starts_with('#')) break;
    text += fmt::format("{}\n", line);
    script = rest;
  }
  // A value can be a word of its own, which must stay beside its option.
  std::string line;
  for (const std::string& word : options) {
    if (word.starts_with('-') && !line.empty()) text += fmt::format("{}{}\n", prefix, std::exchange(line, ""));
    if (word.find_first_of(" \t\n#'\"\\") == std::string::npos) {
      line += " " + word;
    } else {
      line.clear();
    }
  }
  if (!line.empty()) text += fmt::format("{}{}\n", prefix, line);
  return text.append(script);
}

std::string faults_at_submission(const Submitted& submitted) {
  return sys::within(Seconds(2), [&] { return describe_faults(submitted); }).value_or("");
}

void print_faults_for_hook(std::string_view prefix, bool is_for_this_hosts_slurm) {
  Submitted submitted{
      .path = sys::variable("BERTH_SCRIPT"), .prefix = prefix, .is_for_this_hosts_slurm = is_for_this_hosts_slurm};
  // What is read from a pipe would be gone for the engine.
  const std::optional<struct stat> status = sys::status_of(submitted.path);
  if (!status || !S_ISREG(status->st_mode)) return;
  submitted.script = sys::read_file(submitted.path, kLargestScript).value_or("");
  const std::string options = sys::variable("BERTH_OPTIONS");
  for (const std::string_view word : split(options, '\n')) {
    if (!word.empty()) submitted.options.emplace_back(word);
  }
  static_cast<void>(sys::write_all(STDOUT_FILENO, faults_at_submission(submitted), "standard output"));
}

}  // namespace berth::check
