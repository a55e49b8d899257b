#include "engines/sge/setup/execd_params.h"

#include "formats/sge/cell.h"

namespace berth::engines::sge {
namespace {

using formats::sge::items_of;

constexpr std::string_view kWithoutSystemd = "ENABLE_SYSTEMD=false";

bool is_systemd_parameter(std::string_view item) { return same_but_for_case(cut(item, '=').first, "ENABLE_SYSTEMD"); }

Strings parameters_but_systemd(std::string_view parameters) {
  Strings others;
  for (const std::string_view item : items_of(parameters)) {
    if (!is_systemd_parameter(item)) others.emplace_back(item);
  }
  return others;
}

}  // namespace

bool plan_execd_params(const std::string& host, const Listing& global, Listing& own, Applied& applied, Plan& plan) {
  const bool has_own = own.has("execd_params");
  const std::string now = (has_own ? own : global).get("execd_params");
  bool uses_systemd = true;
  for (const std::string_view item : items_of(now)) {
    if (is_systemd_parameter(item)) uses_systemd = !is_among(lower(cut(item, '=').second), "false 0");
  }
  if (!uses_systemd) return false;
  applied.remember(host, "execd_params", has_own && now.empty() ? "none" : own.get("execd_params"));
  Strings parameters = parameters_but_systemd(now);
  parameters.emplace_back(kWithoutSystemd);
  plan.set(host, own, "execd_params", join(parameters, ","));
  plan.add(fmt::format("{}: jobs get no systemd scope from the engine, since one would undo their confinement{}", host,
                       has_own ? "" : "; the host no longer follows the global execd_params"));
  return true;
}

bool restore_execd_params(const std::string& host, const Listing& global, Listing& own, const Applied& applied,
                          Plan& plan) {
  const std::optional<std::string> before = applied.value_before(host, "execd_params");
  const std::string now = own.get("execd_params");
  if (!before || !contains(now, kWithoutSystemd)) return false;
  const Strings others = parameters_but_systemd(now);
  const bool is_as_left = others == parameters_but_systemd(before->empty() ? global.get("execd_params") : *before);
  return plan.set(host, own, "execd_params", is_as_left || others.empty() ? *before : join(others, ","));
}

}  // namespace berth::engines::sge
