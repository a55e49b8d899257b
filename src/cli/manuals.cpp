#include "cli/manuals.h"

#include <algorithm>

#include "base/version.h"
#include "cli/catalogue.h"
#include "engine_list/engine_list.h"

namespace berth::cli {
namespace {

constexpr std::string_view kManualEnding = R"(.SH ENVIRONMENT
.TP
.B BERTH_HOME
One folder for berth.toml, the state and the socket. If it is unset, berth uses the system's service if there is one, and else your own queue.
.TP
.B BERTH_ENGINE
{}, as with \-\-engine.
.TP
.B BERTH_SIMULATE
4, 8xA100 or a JSON file: simulated cards.
.TP
.BR BERTH_JOB_ID ", " BERTH_GPU_UUIDS
Set in a job.
.TP
.B NO_COLOR
Turns colour off.
.SH EXIT STATUS
0 if all is well; 1 for a refusal, a failure or a finding; 2 for bad usage or unreadable input.
run and shell exit as their command does.
.SH FILES
/etc/berth/berth.toml and /var/lib/berth for the system's service, and ~/.local/state/berth for your own queue.
The whole manual is installed in share/doc/berth.
)";

std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') || text.starts_with('\'') ? "\\&" : "";
  for (const char c : text) {
    const std::size_t special = std::string_view("\\-'`").find(c);
    escaped +=
        special == std::string_view::npos ? std::string(1, c) : std::array{"\\e", "\\-", "\\(aq", "\\(ga"}.at(special);
  }
  return escaped;
}

std::string page_name(const Entry& entry) {
  std::string name = fmt::format("berth-{}", entry.name);
  std::ranges::replace(name, ' ', '-');
  return name;
}

std::string heading(const std::string& name, std::string_view summary) {
  return fmt::format(".TH {0} 1 \"\" \"berth {1}\" \"User Commands\"\n.ad l\n.nh\n.SH NAME\n{0} \\- {2}\n", roff(name),
                     version(), roff(summary));
}

// Lines that are indented are examples or tables, and stay as they are.
std::string paragraphs(std::string_view details) {
  std::string text;
  bool is_literal = false;
  for (const std::string_view line : split(details, '\n')) {
    if (std::exchange(is_literal, line.starts_with(' ')) != is_literal) text += is_literal ? ".nf\n" : ".fi\n";
    text += line.empty() ? ".PP\n" : roff(line) + "\n";
  }
  return text;
}

std::string page_of(const Entry& entry) {
  const Verb verb = entry.make();
  std::string text = heading(page_name(entry), entry.summary) + ".SH SYNOPSIS\n";
  const std::string usage = fmt::format("berth {} {}", entry.name, verb.usage);
  for (const std::string_view line : split(usage, '\n')) text += roff(trim(line)) + "\n.br\n";
  text += fmt::format(".SH DESCRIPTION\n{}.\n.PP\n{}.SH OPTIONS\n", roff(entry.summary), paragraphs(verb.details));
  for (const Option& option : options_of(verb)) {
    if (option.help.empty()) continue;
    const std::string letter = option.letter == 0 ? "" : fmt::format("-{}, ", option.letter);
    text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(fmt::format("{}--{}", letter, option.name)),
                        roff(option.value), roff(option.help));
  }
  return text + ".SH SEE ALSO\n.BR berth (1)\n";
}

}  // namespace

std::vector<setup::SetupFile> manual_pages() {
  std::vector<setup::SetupFile> pages;
  std::string overview =
      heading("berth", kPurpose) + ".SH SYNOPSIS\n.B berth\n.I COMMAND\n.RI [ OPTIONS ]\n.SH COMMANDS\n";
  for (const Entry& entry : catalogue()) {
    pages.push_back({fmt::format("man/man1/{}.1", page_name(entry)), page_of(entry)});
    overview += fmt::format(".TP\n.BR {} (1)\n{}.\n", roff(page_name(entry)), roff(entry.summary));
  }
  pages.push_back(
      {"man/man1/berth.1", overview + fmt::format(kManualEnding, engine_list::as_choices(engine_list::names()))});
  return pages;
}

}  // namespace berth::cli
