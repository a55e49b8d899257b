#include "engines/slurm/wiring.h"

#include <fnmatch.h>

#include <algorithm>

#include "check/this_host.h"
#include "sys/files.h"

namespace berth::engines::slurm {
namespace {

// Slurm takes a pattern for several scripts, and from 23.11 a path that starts at slurm.conf's folder.
std::string pattern_in(const std::string& value) {
  return sys::resolve_path(sys::parent_of(check::find_slurm_conf()), value);
}

Strings files_matching(const std::string& pattern) {
  Strings paths;
  for (const std::string& file : sys::list_folder(sys::parent_of(pattern))) {
    if (::fnmatch(sys::name_of(pattern).c_str(), file.c_str(), FNM_PERIOD) == 0)
      paths.push_back(sys::resolve_path(sys::parent_of(pattern), file));
  }
  return paths;
}

std::string commands_in(const std::string& path) {
  const std::string text = sys::read_file(path, kMiB).value_or("");
  std::string commands;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).starts_with('#')) commands += fmt::format("{}\n", line);
  }
  return commands;
}

// The folder such as prolog.d that the script names, by its whole path or from the script's own folder.
std::string folder_run_by(const std::string& script, const JobHook& hook) {
  std::string commands = commands_in(script);
  std::ranges::replace_if(
      commands, [](char c) { return c == '"' || c == '\'' || c == '=' || c == '\n' || c == ';'; }, ' ');
  const std::string name = lower(hook.key) + ".d";
  for (const std::string_view word : words(commands)) {
    const std::size_t at = word.find(name);
    if (at == std::string_view::npos) continue;
    const std::string named(word.substr(0, at + name.size()));
    std::string folder =
        named.starts_with('/') && sys::is_folder(named) ? named : sys::resolve_path(sys::parent_of(script), name);
    if (sys::is_folder(folder)) return folder;
  }
  return "";
}

}  // namespace

bool runs_hook(const std::string& value, const std::string& folder, const JobHook& hook) {
  const std::string pattern = pattern_in(value);
  const std::string own = fmt::format("{}/{}", folder, hook.name);
  Strings scripts = files_matching(pattern);
  if (const std::string parts = folder_run_by(pattern, hook); !parts.empty())
    append(scripts, files_matching(parts + "/*"));
  return pattern == own || std::ranges::any_of(scripts, [&](const std::string& script) {
           const std::string commands = commands_in(script);
           return contains(commands, own) || contains(commands, fmt::format("hook slurm-{}", hook.name));
         });
}

std::string place_among_scripts(const std::string& value, const JobHook& hook) {
  constexpr std::string_view kLinkName = "50-berth";
  const std::string pattern = pattern_in(value);
  if (const std::size_t star = pattern.rfind('*'); star != std::string::npos) {
    const std::string place = std::string(pattern).replace(star, 1, kLinkName);
    return ::fnmatch(pattern.c_str(), place.c_str(), FNM_PATHNAME) == 0 ? place : "";
  }
  const std::string folder = folder_run_by(pattern, hook);
  if (folder.empty()) return "";
  return fmt::format("{}/{}{}", folder, kLinkName, contains(commands_in(pattern), "*.sh") ? ".sh" : "");
}

}  // namespace berth::engines::slurm
