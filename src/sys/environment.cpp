#include "sys/environment.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

namespace berth::sys {
namespace {

auto named(std::string_view name) {
  return [name](const std::string& entry) {
    return entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name);
  };
}

}  // namespace

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Strings current_environment() {
  Strings environment;
  for (const char* const* entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  return environment;
}

std::string_view find_variable(const Strings& environment, std::string_view name) {
  const auto found = std::ranges::find_if(environment, named(name));
  return found == environment.end() ? std::string_view() : std::string_view(*found).substr(name.size() + 1);
}

void set_variable(Strings& environment, std::string_view name, std::string_view value) {
  std::string entry = fmt::format("{}={}", name, value);
  unset_variable(environment, name);
  environment.push_back(std::move(entry));
}

void unset_variable(Strings& environment, std::string_view name) { std::erase_if(environment, named(name)); }

void set_variables(Strings& environment, const Strings& variables) {
  for (const std::string& each : variables) set_variable(environment, cut(each, '=').first, cut(each, '=').second);
}

Strings changes_to_reach(const Strings& environment, std::string_view kept_prefix) {
  Strings changes;
  for (const std::string& own : current_environment()) {
    if (!own.starts_with(kept_prefix) && std::ranges::count(environment, own) == 0)
      changes.emplace_back(cut(own, '=').first);
  }
  append(changes, environment);
  return changes;
}

}  // namespace berth::sys
