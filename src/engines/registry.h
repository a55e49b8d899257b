// Finding an engine among the entries.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "engine_list/engine_list.h"
#include "engines/entry.h"
#include "queue/home.h"

namespace berth::engines {

// Each engine defines its make_entry() in the file entry.cpp of its folder.
#define BERTH_DECLARE_ENTRY(name, scope) \
  namespace name {                       \
  EngineEntry make_entry();              \
  }
BERTH_FOR_EACH_ENGINE(BERTH_DECLARE_ENTRY)
#undef BERTH_DECLARE_ENTRY

// The first entry is the engine of a host on which no other is detected.
using Registry = std::span<const EngineEntry>;

// Returns berth's engines, in the order of their list. They last as long as the process.
Registry registry();

// Each of these returns null if there is no such engine or hook.
const EngineEntry* find_engine(Registry entries, std::string_view name);
const EngineEntry* find_engine_of_run_id(Registry entries, std::string_view word);
const EngineEntry* find_engine_of_log_line(Registry entries, std::string_view line);
const Hook* find_hook(Registry entries, std::string_view name);

// Chooses the engine that `name` gives. If that is empty, it tries BERTH_ENGINE, then the settings, and then detection.
Result<const EngineEntry*> choose_engine(Registry entries, const queue::Home& home, std::string name);
// Chooses in that way among berth's engines, for the home that is in force.
Result<const EngineEntry*> engine_of_host(const std::string& name);

}  // namespace berth::engines
