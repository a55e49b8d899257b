#include "engine_list/engine_list.h"

#include <array>

namespace berth::engine_list {
namespace {

struct Row {
  std::string_view name;
  Scope scope = Scope::kCluster;
};

#define BERTH_ENGINE_ROW(name, scope) Row{#name, Scope::scope},
constexpr std::array kRows = {BERTH_FOR_EACH_ENGINE(BERTH_ENGINE_ROW)};
#undef BERTH_ENGINE_ROW

}  // namespace

Strings names() {
  Strings all;
  for (const Row& row : kRows) all.emplace_back(row.name);
  return all;
}

std::string_view default_name() { return kRows.front().name; }

Scope scope_of(std::string_view name) {
  for (const Row& row : kRows) {
    if (row.name == name) return row.scope;
  }
  return Scope::kCluster;
}

std::string as_choices(Strings words) {
  if (words.size() < 2) return join(words, "");
  const std::string last = std::move(words.back());
  words.pop_back();
  return join(words, ", ") + " or " + last;
}

Option engine_option() {
  static const std::string help = as_choices(names()) + " (default the one that this host is configured for)";
  return {"engine", 0, "ENGINE", help};
}

}  // namespace berth::engine_list
