#include "engines/registry.h"

#include <array>

#include "sys/environment.h"
#include "sys/files.h"

namespace berth::engines {
namespace {

Result<const EngineEntry*> engine_named(Registry entries, std::string_view name) {
  if (const EngineEntry* const found = find_engine(entries, name)) return found;
  Strings names;
  for (const EngineEntry& entry : entries) names.emplace_back(entry.name);
  return bad_input("{} is not an engine", quote(name)).help("use " + engine_list::as_choices(std::move(names)));
}

Result<const EngineEntry*> detect_engine(Registry entries, const queue::Home& home) {
  for (const EngineEntry& entry : entries) {
    if (entry.detection.has_signs != nullptr && entry.detection.has_signs(home)) return &entry;
  }
  const EngineEntry& fallback = entries.front();
  for (const EngineEntry& entry : entries) {
    if (entry.detection.probe == nullptr) continue;
    const Result<bool> is_installed = entry.detection.probe();
    // To guess the fallback here could run jobs on a cluster's login host.
    if (!is_installed) {
      return Failure(is_installed.error())
          .in(fmt::format("cannot tell whether this host belongs to a {} cluster", entry.title))
          .help(fmt::format("set BERTH_ENGINE, or `engine` in berth.toml, to {} or {}", fallback.name, entry.name));
    }
    if (*is_installed) return &entry;
  }
  return &fallback;
}

}  // namespace

Registry registry() {
#define BERTH_MAKE_ENTRY(name, scope) name::make_entry(),
  static const std::array entries = {BERTH_FOR_EACH_ENGINE(BERTH_MAKE_ENTRY)};
#undef BERTH_MAKE_ENTRY
  return entries;
}

const EngineEntry* find_engine(Registry entries, std::string_view name) {
  for (const EngineEntry& entry : entries) {
    if (entry.name == name) return &entry;
  }
  return nullptr;
}

const EngineEntry* find_engine_of_run_id(Registry entries, std::string_view word) {
  for (const EngineEntry& entry : entries) {
    if (entry.run_ids.matches != nullptr && entry.run_ids.matches(word)) return &entry;
  }
  return nullptr;
}

const EngineEntry* find_engine_of_log_line(Registry entries, std::string_view line) {
  for (const EngineEntry& entry : entries) {
    if (entry.log_import.recognises != nullptr && entry.log_import.recognises(line)) return &entry;
  }
  return nullptr;
}

const Hook* find_hook(Registry entries, std::string_view name) {
  for (const EngineEntry& entry : entries) {
    for (const Hook& hook : entry.hook_table.hooks) {
      if (hook.name == name) return &hook;
    }
  }
  return nullptr;
}

Result<const EngineEntry*> choose_engine(Registry entries, const queue::Home& home, std::string name) {
  if (name.empty()) name = sys::variable("BERTH_ENGINE");
  if (name.empty()) {
    const Result<config::Settings> settings = home.settings();
    // berth's own queue has read its settings if it is running, and a slip in the file must not lock its users out.
    if (!settings && sys::exists(home.socket())) return &entries.front();
    name = TRY(settings).engine;
  }
  if (name.empty()) return detect_engine(entries, home);
  return engine_named(entries, name);
}

Result<const EngineEntry*> engine_of_host(const std::string& name) {
  return choose_engine(registry(), TRY(queue::Home::locate()), name);
}

}  // namespace berth::engines
