#include "check/check.h"

#include "check/this_host.h"
#include "cli/findings.h"
#include "queue/home.h"
#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

using Release = std::optional<formats::slurm::Release>;

Result<> add_own_slurm(check::Library& library) {
  if (!check::lacks_node_files() || !check::has_slurm().value_or(false)) return check::add_slurm_files(library);
  const bool has_main_file = !check::find_slurm_conf().empty();
  TRY(has_main_file ? check::add_slurm_files(library) : check::add_slurm_listings(library));
  sys::tell({.message = has_main_file ? "this host is not sent gres.conf or cgroup.conf, so they were not checked"
                                      : "this host has no slurm.conf, so only what scontrol lists was checked",
             .help = "to check the whole configuration, run this on the controller or on a node"});
  return {};
}

Result<int> check_this_host(const Arguments& arguments, Release release) {
  const std::string engine = TRY(engines::engine_of_host(arguments.last("engine").value_or("")));
  check::Library library;
  if (engine == "local") {
    TRY(as_input(TRY(queue::Home::locate()).settings()));
    sys::tell({.message = "this host has neither Slurm nor Grid Engine, and berth's own queue needs no configuration",
               .help = "name the files to check; `berth doctor` examines the cards"});
    return report_findings(arguments, {}, "berth.toml");
  }
  if (engine == "sge") TRY(as_input(check::add_grid_engine_listings(library)));
  if (engine == "slurm") {
    TRY(add_own_slurm(library));
    if (!release) release = check::installed_slurm();
  }
  std::deque<check::Site> sites = TRY(library.sites(release, true));
  for (check::Site& site : sites) site.is_folder = engine != "slurm" || !check::lacks_node_files();
  std::string subject = engine == "sge" ? "this host's Grid Engine" : "this host's Slurm";
  if (engine == "slurm" && release) subject += " " + formats::slurm::format_release(*release);
  return report_findings(arguments, check::check_sites(sites), subject);
}

// berth's own settings need no rules: reading them finds any fault.
Result<> check_settings(const std::string& path) {
  TRY(config::parse_settings(TRY(as_input(sys::read_file(path, kMiB))), path));
  return {};
}

Result<int> check_files(const Arguments& arguments) {
  if (arguments.has("rules")) return print(check::rule_reference(all_rules()));
  if (const auto name = arguments.last("explain")) return print(check::explain_rule(TRY(find_rule(*name))));
  Release release;
  if (const auto text = arguments.last("slurm-version")) release = TRY(formats::slurm::parse_release(*text));
  if (arguments.operands.empty()) return check_this_host(arguments, release);

  check::Library library;
  std::vector<Error> unread;
  std::size_t sound_settings = 0;
  for (const std::string& path : arguments.operands) {
    const bool is_settings = sys::name_of(path).starts_with("berth.toml");
    Result<> read = is_settings ? check_settings(path) : library.add_path(path == "-" ? "/dev/stdin" : path);
    if (read && is_settings) ++sound_settings;
    if (!read) unread.push_back(std::move(read.error()));
  }
  append(unread, library.skipped());
  for (const Error& error : unread) sys::tell(error);
  if (const std::string own = check::find_slurm_conf(); !release && !own.empty() && library.has_read(own))
    release = check::installed_slurm();
  const std::deque<check::Site> sites = TRY(as_input(library.sites(release, false)));
  if (sites.empty() && !unread.empty()) return 2;
  if (sites.empty() && sound_settings == 0)
    return bad_input("there is no configuration, job script or log in {}", join(arguments.operands, ", "));
  for (const std::string& path : library.taken_for_logs())
    sys::tell(fmt::format("{} is no configuration or script that berth knows, so it was read as a log", path));
  const int code =
      TRY(report_findings(arguments, check::check_sites(sites), count_of(library.size() + sound_settings, "file")));
  return unread.empty() ? code : 2;
}

}  // namespace

Verb check_verb() {
  return {
      .usage = "[OPTIONS] [PATH...]",
      .details =
          R"(It reads Slurm's and Grid Engine's configurations and listings, job scripts and their templates, cryoSPARC
lanes, load sensors, logs and berth.toml, and never runs any of them. What is named together is one site, so
scripts are checked against its configuration. With no path it checks this host's engine.

A comment "# berth: ignore=RULE" silences a rule for its line, or for the next if it stands alone.
"# berth: ignore-file=RULE" does so for the whole file.

  berth check /etc/slurm train.sh
  berth check slurm-4711.out
  berth check --explain gpu-listed-twice
)",
      .options = {kJsonOption,
                  kIgnoreOption,
                  {"slurm-version", 0, "VERSION", "advise for this release of Slurm, such as 23.11"},
                  {"explain", 0, "RULE", "say what a rule means, with an example"},
                  {"rules", 0, "", "print the reference of all rules, in Markdown"},
                  {"engine", 0, "ENGINE", "with no path, check this one: slurm, sge or local"}},
      .run = check_files};
}

}  // namespace berth::cli
