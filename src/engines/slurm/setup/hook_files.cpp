#include "engines/slurm/setup/hook_files.h"

#include <algorithm>
#include <map>
#include <span>

#include "check/this_host.h"
#include "engines/slurm/wiring.h"
#include "setup/paths.h"
#include "sys/files.h"
#include "sys/spawn.h"

namespace berth::engines::slurm {
namespace {

using setup::Setup;
using setup::shell_word;

constexpr std::string_view kHookScript = R"(#!/bin/sh
# {purpose}
# A site's own {key} can simply run this file. It never fails.
BERTH_HOME={home} {program} hook {hook} || logger -t berth "{hook} could not be run"
exit 0
)";

// sbatch gives a filter no script, but only its path. The options come from sbatch's own command line, since the
// filter's table does not tell those that were given from the defaults.
constexpr std::string_view kCliFilter =
    R"lua(-- Shows the errors and warnings of `berth check` as a script is submitted. It never refuses a job.
-- A site's own cli_filter.lua can call this: dofile("{folder}/berth_check.lua")(options)
local function quoted(text)
    return "'" .. text:gsub("'", "'\\''") .. "'"
end

local function check(options)
    local argv = options["argv"]
    if options["type"] ~= "sbatch" or type(argv) ~= "table" or not argv[1] then return end
    local words = {{}}
    local file = io.open("/proc/self/cmdline")
    for word in file:read("*a"):gmatch("([^%z]*)%z") do words[#words + 1] = word end
    file:close()
    local given = table.concat(words, "\n", 2, #words - #argv)
    os.execute("BERTH_SCRIPT=" .. quoted(argv[1]) .. " BERTH_OPTIONS=" .. quoted(given) ..
        " timeout -s KILL 3 " .. quoted([==[{program}]==]) .. " hook slurm-check </dev/null >&2 2>/dev/null")
end

return function(options) pcall(check, options) end
)lua";

constexpr std::string_view kCliFilterEntry = R"lua(-- Copy this beside slurm.conf, and set CliFilterPlugins=lua.
function slurm_cli_pre_submit(options, offset)
    local is_loaded, check = pcall(dofile, "{}/berth_check.lua")
    if is_loaded and offset == 0 then pcall(check, options) end
    return slurm.SUCCESS
end

function slurm_cli_setup_defaults() return slurm.SUCCESS end

function slurm_cli_post_submit() return slurm.SUCCESS end
)lua";

// Each value that this host's slurm.conf already gives a key, apart from the files in `folder`.
std::map<std::string, Strings> existing_settings(const std::string& folder) {
  std::map<std::string, Strings> settings;
  check::Library library;
  const check::Site site = check::own_slurm_site(library).value_or(check::Site());
  for (const formats::Entry& line :
       site.slurm ? std::span(site.slurm->config.lines) : std::span<const formats::Entry>()) {
    if (!line.head().span.source->path.starts_with(folder + "/"))
      settings[lower(line.head().key)].push_back(line.head().value);
  }
  return settings;
}

// The lines of hooks.conf for one hook, given the scripts that the site has for that key.
std::string hook_setting(const JobHook& hook, const std::string& folder, const Strings& own, Setup& setup,
                         std::string& links) {
  const std::string path = fmt::format("{}/{}", folder, hook.name);
  std::string line = fmt::format("{}={}\n", hook.key, path);
  if (own.empty()) return line;
  if (std::ranges::any_of(own, [&](const std::string& script) { return runs_hook(script, folder, hook); }))
    return fmt::format("# The site's own {} runs this already.\n#{}", hook.key, line);
  if (hook.key != "TaskProlog" && check::installed_slurm().value_or(0) >= kSeveralScriptsSince) {
    setup.warnings.push_back(fmt::format(
        "slurm.conf has {}={}, and hooks.conf adds a second script, which takes Slurm 24.05 on every host; the first "
        "must not run {} too",
        hook.key, own.back(), path));
    return line;
  }
  if (const std::string place = place_among_scripts(own.back(), hook); !place.empty()) {
    links += fmt::format("     ln -sfn {} {}\n", path, shell_word(place));
  } else {
    setup.warnings.push_back(fmt::format("slurm.conf has {}={}, so hooks.conf leaves that key alone; have it run {}",
                                         hook.key, own.back(), path));
  }
  return "#" + line;
}

std::string hook_script(const queue::Home& home, std::string_view key, std::string_view name,
                        std::string_view purpose) {
  return fmt::format(
      kHookScript, fmt::arg("purpose", purpose), fmt::arg("key", key), fmt::arg("home", shell_word(home.folder())),
      fmt::arg("program", shell_word(sys::own_program_path())), fmt::arg("hook", fmt::format("slurm-{}", name)));
}

// A line that the site has added or turned on takes the place of the comment that offers it, or else goes last.
std::string with_sites_lines(std::string conf, const std::string& folder) {
  const std::string earlier = sys::read_file(folder + "/hooks.conf").value_or("");
  for (const std::string_view untrimmed : split(earlier, '\n')) {
    const std::string_view line = trim(untrimmed);
    const std::string_view key = cut(line, '=').first;
    const auto is_own = [&](const JobHook& hook) {
      return line == fmt::format("{}={}/{}", hook.key, folder, hook.name);
    };
    if (line.empty() || line.starts_with('#') || line == "PrologFlags=Alloc" || std::ranges::any_of(kJobHooks, is_own))
      continue;
    std::size_t at = conf.find(fmt::format("\n#{}=", key));
    if (at == std::string::npos && key == "PrologFlags") at = conf.find("\nPrologFlags=");
    if (at == std::string::npos) {
      conf += fmt::format("{}\n", line);
    } else {
      conf.replace(at + 1, conf.find('\n', at + 1) - at - 1, line);
    }
  }
  return conf;
}

}  // namespace

std::string add_hook_files(const std::string& folder, const queue::Home& home, Setup& setup) {
  std::map<std::string, Strings> existing = existing_settings(folder);
  std::string conf = "# Include this in slurm.conf, and berth records which cards each job had.\n";
  std::string links;
  for (const JobHook& hook : kJobHooks) {
    setup.files.push_back({std::string(hook.name), hook_script(home, hook.key, hook.name, hook.purpose), true});
    conf += hook_setting(hook, folder, existing[lower(hook.key)], setup, links);
  }
  const std::string flags = existing["prologflags"].empty() ? "" : existing["prologflags"].back();
  conf +=
      "# Without this, a node that runs no step of a job gets no Prolog. Contain, which pam_slurm_adopt needs,\n"
      "# does as well.\n# berth: ignore=way-round-confinement\n";
  conf += fmt::format("{}PrologFlags={}Alloc\n", contains_any(lower(flags), "alloc contain x11") ? "#" : "",
                      flags.empty() ? "" : flags + ",");
  setup.files.push_back(
      {"health-check",
       hook_script(home, "HealthCheckProgram", "health-check", "Drains the node after a hardware fault of a GPU."),
       true});
  conf += fmt::format(
      "# To have a node drained after a hardware fault of one of its cards, remove the next two "
      "#.\n#HealthCheckProgram={}/health-check\n#HealthCheckInterval=60\n",
      folder);
  setup.files.push_back({"berth_check.lua", fmt::format(kCliFilter, fmt::arg("folder", folder),
                                                        fmt::arg("program", sys::own_program_path()))});
  setup.files.push_back({"cli_filter.lua", fmt::format(kCliFilterEntry, folder)});
  conf +=
      "# To show what `berth check` finds as each script is submitted, copy cli_filter.lua beside slurm.conf, and "
      "then\n"
      "# remove the next #.\n#CliFilterPlugins=lua\n";
  setup.files.push_back({.name = "hooks.conf", .text = with_sites_lines(conf, folder), .has_sites_changes = true});
  return links;
}

}  // namespace berth::engines::slurm
