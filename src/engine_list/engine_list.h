// The list of engines. It is the only file outside an engine's own folder that changes when an engine is added.
//
// It is below the layer `engines` because the settings and the statistics, which cannot see an engine's entry, must
// know which engines there are.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/options.h"
#include "base/text.h"

// Each row has an engine's name and its Scope. The name is also that of its folder and its namespace under `engines`.
// Engines are detected in this order, and a host on which none is detected gets the first.
#define BERTH_FOR_EACH_ENGINE(ROW) \
  ROW(local, kOneMachine)          \
  ROW(slurm, kCluster)             \
  ROW(sge, kCluster)

namespace berth::engine_list {

// The scope says how many hosts an engine schedules.
enum class Scope : std::uint8_t { kOneMachine, kCluster };

Strings names();
// Returns the engine of a host on which no other is detected.
std::string_view default_name();
// A name that is not listed has the scope kCluster, since an imported record can be of any engine.
Scope scope_of(std::string_view name);

// Joins the words as in "a, b or c".
std::string as_choices(Strings words);

// The option --engine, whose help names the engines.
Option engine_option();

}  // namespace berth::engine_list
