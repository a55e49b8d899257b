#include "engines/sge/setup/apply.h"

#include <algorithm>

#include "check/cluster_of.h"
#include "check/engine_releases.h"
#include "engines/sge/applied.h"
#include "engines/sge/cell_place.h"
#include "engines/sge/qconf.h"
#include "engines/sge/setup/execd_params.h"
#include "engines/sge/setup/jsv_trial.h"
#include "engines/sge/setup/plan.h"
#include "formats/sge/cell.h"
#include "formats/sge/load_values.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/terminal.h"
#include "sys/waiting.h"

namespace berth::engines::sge {
namespace {

using formats::sge::items_of;
using formats::sge::Per;

bool defines(const Strings& complexes, std::string_view name) {
  return std::ranges::any_of(complexes, [&](const std::string& line) { return words(line).at(0) == name; });
}

// Returns the line of a complex that has to be added, if one has.
Result<std::string> choose_resource(const Strings& complexes, const Wanted& wanted, Applied& applied) {
  const formats::Source source = TRY(formats::decode_source("qconf -sc", join(complexes, "\n")));
  formats::sge::Cell cell;
  formats::sge::read_listings(source, cell);
  const formats::Entry* const own = wanted.resource.empty() ? check::gpu_complex(cell) : cell.complex(wanted.resource);
  if (own == nullptr) {
    applied.resource = applied.shortcut = wanted.resource.empty() ? "gpu" : wanted.resource;
    applied.per = wanted.per == "slot" ? Per::kSlot : Per::kJob;
    return fmt::format("{0} {0} INT <= YES {1} 0 0", applied.resource, applied.per == Per::kSlot ? "YES" : "JOB");
  }
  const std::string consumable = lower(own->value("consumable"));
  if (!is_among(consumable, "yes job host") || !is_among(lower(own->value("type")), "int double rsmap"))
    return fail("the complex {} is not a consumable number, so Grid Engine does not count it", own->value("name"))
        .help("change it with `qconf -mc`, or give `berth setup sge` another name with --resource");
  applied.resource = own->value("name");
  applied.shortcut = own->value("shortcut");
  applied.usual = own->value("default");
  applied.is_map = lower(own->value("type")) == "rsmap";
  applied.per = consumable == "yes" ? Per::kSlot : Per::kJob;
  if (consumable == "host") applied.per = Per::kHost;
  if (!wanted.per.empty() && (wanted.per == "slot") != (applied.per == Per::kSlot))
    return fail("the cell's complex {} is not counted per {}", applied.resource, wanted.per)
        .help("change it with `qconf -mc`, or leave out --per");
  return "";
}

Result<> plan_complexes(const Wanted& wanted, Applied& applied, Plan& plan) {
  Strings complexes = TRY(complex_lines());
  Strings needed = {TRY(choose_resource(complexes, wanted, applied)),
                    fmt::format("{0} {0} RESTRING == YES NO NONE 0", formats::sge::kModelValue),
                    fmt::format("{0} {0} MEMORY <= YES NO 0 0", formats::sge::kMemoryValue)};
  for (const auto& [host, gpus] : wanted.hosts) {
    for (std::size_t i = 0; i == 0 || i * formats::sge::kCardsInValue < gpus; ++i)
      needed.push_back(fmt::format("{0} {0} STRING == NO NO NONE 0", formats::sge::cards_value_name(i)));
  }
  const std::size_t before = complexes.size();
  for (const std::string& line : needed) {
    const std::string name(cut(line, ' ').first);
    if (line.empty() || defines(complexes, name)) continue;
    plan.add("add the complex " + line);
    complexes.push_back(line);
    if (std::ranges::count(applied.added_complexes, name) == 0) applied.added_complexes.push_back(name);
  }
  if (complexes.size() > before) plan.add("", [complexes] { return store_complexes(complexes); });
  return {};
}

Result<> install_jsv(Listing global, const std::string& earlier) {
  TRY(store_configuration("global", global));
  const Result<> trial = try_jsv();
  if (trial) return {};
  global.set("jsv_url", earlier.empty() ? "none" : earlier);
  TRY(store_configuration("global", global));
  return fail("qmaster cannot run the JSV, so jsv_url was put back: {}", trial.error().message)
      .help(
          "on the master host, Grid Engine's administrator must be able to run the hooks and berth at these same "
          "paths");
}

Result<> plan_jsv(const std::string& folder, Listing global, Applied& applied, Plan& plan) {
  const std::string allowed = global.get("jsv_allowed_mod");
  for (const std::string_view option : items_of(allowed)) {
    if (is_among(option, "all l v V") || option.ends_with("l_hard"))
      return fail("jsv_allowed_mod has {}, so qalter could keep a job's cards and drop its request", quote(option))
          .help("take all, l, v, V and whatever ends in l_hard out of it with `qconf -mconf`");
  }
  const std::string now = global.get("jsv_url");
  if (now.ends_with(folder + "/jsv")) return {};
  if (now.ends_with("/jsv") && sys::exists(applied_file(sys::parent_of(now.substr(now.find('/'))))))
    return fail("the cell has berth's hooks from another folder, {}", now).help("run `remove` there first");
  applied.site_jsv = now;
  // It runs as the same user as the site's did.
  plan.set("global", global, "jsv_url",
           now.substr(0, now.find('/') == std::string::npos ? 0 : now.find('/')) + folder + "/jsv");
  plan.add(now.empty() ? "global: qalter is now limited by jsv_allowed_mod, to " + allowed
                       : fmt::format("global: the site's JSV {} stays in use, since berth's runs it first", now),
           [global, now] { return install_jsv(global, now); });
  return {};
}

Result<> plan_hooks(const std::string& folder, const std::string& host, const Listing& global, bool has_scopes,
                    Applied& applied, Plan& plan) {
  Listing own = TRY(configuration_of(host));
  // A host's own key hides the global one.
  const auto in_force = [&](std::string_view key) { return (own.has(key) ? own : global).get(key); };
  const std::string short_name(cut(host, '.').first);
  const std::string shepherd = in_force("shepherd_cmd");
  const std::string sensors = in_force("load_sensor");
  bool changes = false;
  if (shepherd != folder + "/shepherd") {
    applied.remember(host, "shepherd_cmd",
                     own.has("shepherd_cmd") && shepherd.empty() ? "none" : own.get("shepherd_cmd"));
    std::erase_if(applied.before, [&](const std::string& line) { return line.starts_with(short_name + " runs "); });
    applied.remember(short_name, "runs", shepherd);
    changes = plan.set(host, own, "shepherd_cmd", folder + "/shepherd");
    if (!shepherd.empty())
      plan.add(fmt::format("{}: the site's {} stays in use, since berth's runs it", host, shepherd));
  }
  if (std::ranges::count(items_of(sensors), folder + "/sensor") == 0) {
    applied.remember(host, "load_sensor", own.has("load_sensor") && sensors.empty() ? "none" : own.get("load_sensor"));
    changes =
        plan.set(host, own, "load_sensor", sensors + (sensors.empty() ? "" : ",") + folder + "/sensor") || changes;
    if (!sensors.empty())
      plan.add(fmt::format("{}: the site's {} stays; take it out if it reports {}", host, sensors, applied.resource));
  }
  if (has_scopes) changes = plan_execd_params(host, global, own, applied, plan) || changes;
  if (changes) plan.add("", [=] { return store_configuration(host, own); });
  return {};
}

// With an RSMAP's ids.
Result<std::string> capacity_of(const std::string& host, const std::string& resource) {
  const Result<std::string> text = ask({"qconf", "-se", host});
  if (!text) return Failure(text.error()).help("`qconf -sel` lists the execution hosts");
  return std::string(formats::sge::whole_value_in(Listing(*text).get("complex_values"), resource).value_or(""));
}

// The wrapper and the sensor need the ids, to work round a card that is out of service.
void note_map(const std::string& host, const std::string& capacity, Applied& applied) {
  const std::string short_name(cut(host, '.').first);
  std::erase_if(applied.before, [&](const std::string& line) { return line.starts_with(short_name + " map "); });
  applied.remember(short_name, "map", capacity);
}

// A host hears of a change, and is heard from, with its load reports.
sys::Instant deadline_for_reports(const Listing& global) {
  const std::string time = global.get("load_report_time");
  return sys::deadline_in((3 * parse_duration(time + (is_digits(time) ? "s" : "")).value_or(Seconds(40))) +
                          Seconds(15));
}

// A complex cannot go while a host still has a value for it.
Result<> store_once_unused(const Strings& complexes, const Listing& global) {
  sys::tell("waiting for the hosts to drop the sensor's values");
  for (const sys::Instant deadline = deadline_for_reports(global);; sys::sleep_for(Seconds(1))) {
    Result<> stored = store_complexes(complexes);
    if (stored) return stored;
    if (sys::steady_now() > deadline || !contains(stored.error().message, "referenced in host"))
      return Failure(std::move(stored.error()))
          .help("the hooks are out; run this again once nothing refers to the complexes");
  }
}

// The sensor and the wrapper arrive together, so a host that reports its cards also confines its jobs.
Result<> await_hosts(Strings hosts, const Listing& global) {
  // A running execd learns of a configuration that is new only when the global one is stored.
  TRY(store_configuration("global", TRY(configuration_of("global"))));
  sys::tell("waiting for the hosts to take up the hooks");
  const sys::Instant deadline = deadline_for_reports(global);
  for (; !hosts.empty() && sys::steady_now() < deadline; sys::sleep_for(Millis(hosts.empty() ? 0 : 500))) {
    std::erase_if(hosts, [](const std::string& host) {
      return contains(ask({"qconf", "-se", host}).value_or(""), formats::sge::cards_value_name(0) + "=");
    });
  }
  if (!hosts.empty())
    sys::tell({.message = fmt::format("no word from berth's sensor on {}", join(hosts, ", ")),
               .help = "each host needs the hooks' folder and berth at the same paths, and a running sge_execd"});
  return {};
}

Result<> restore_host(const std::string& folder, const std::string& host, const Applied& applied, Plan& plan) {
  Listing own = TRY(configuration_of(host));
  const Listing global = TRY(configuration_of("global"));
  bool changes = false;
  if (own.get("shepherd_cmd") == folder + "/shepherd")
    changes = plan.set(host, own, "shepherd_cmd", applied.value_before(host, "shepherd_cmd").value_or(""));
  // Sensors that the site has added since are kept.
  const std::string sensors = own.get("load_sensor");
  Strings others;
  for (const std::string_view sensor : items_of(sensors)) {
    if (sensor != folder + "/sensor") others.emplace_back(sensor);
  }
  const std::string before = applied.value_before(host, "load_sensor").value_or("");
  const bool was_inherited = before.empty() && join(others, ",") == global.get("load_sensor");
  if (others.size() < items_of(sensors).size())
    changes =
        plan.set(host, own, "load_sensor", was_inherited || others.empty() ? before : join(others, ",")) || changes;
  changes = restore_execd_params(host, global, own, applied, plan) || changes;
  if (changes) plan.add("", [=] { return store_configuration(host, own); });
  if (const std::optional<std::string> capacity = applied.value_before(host, "capacity"))
    plan.set_capacity(host, applied.resource, TRY(capacity_of(host, applied.resource)), *capacity);
  return {};
}

}  // namespace

Result<> apply_to_cell(const std::string& folder, const Wanted& wanted, bool dry_run) {
  Applied applied = TRY(sys::exists(applied_file(folder)) ? read_applied(folder) : Applied());
  const Listing global = TRY(configuration_of("global"));
  const std::optional<check::GridEngineRelease> release = check::installed_grid_engine();
  if (const std::optional<Error> warning = release ? check::release_warning(*release) : std::nullopt)
    sys::tell(*warning);
  const bool is_ocs = release && release->is_open_cluster_scheduler();
  const bool has_scopes = is_ocs && release->number >= std::pair(9U, 1U);
  Plan plan;
  TRY(plan_complexes(wanted, applied, plan));
  TRY(plan_jsv(folder, global, applied, plan));
  Strings fresh;
  std::map<std::string, std::string> capacities;
  for (const auto& [host, gpus] : wanted.hosts) {
    capacities[host] = TRY(capacity_of(host, applied.resource));
    if (TRY(configuration_of(host)).get("shepherd_cmd") != folder + "/shepherd") fresh.push_back(host);
    TRY(plan_hooks(folder, host, global, has_scopes, applied, plan));
  }
  if (!fresh.empty()) plan.add("", [&] { return await_hosts(fresh, global); });
  for (const auto& [host, gpus] : wanted.hosts) {
    if (applied.is_map && is_ocs) note_map(host, capacities[host], applied);
    // An RSMAP's capacity is a list of ids, which is the site's.
    if (applied.is_map) continue;
    applied.remember(host, "capacity", capacities[host]);
    plan.set_capacity(host, applied.resource, capacities[host], std::to_string(gpus));
  }
  // First, because the hooks need it, and so that `remove` can undo a run that stops halfway.
  if (!dry_run) TRY(write_applied(folder, applied));
  return plan.carry_out(dry_run);
}

Result<> remove_from_cell(const std::string& folder, bool dry_run) {
  Plan plan;
  if (!sys::exists(applied_file(folder))) return plan.carry_out(dry_run);
  Applied applied = TRY(read_applied(folder));
  for (const std::string& line : applied.before) {
    const std::vector<std::string_view> parts = words(line);
    if (parts.size() > 1 && parts[1] == "shepherd_cmd") TRY(restore_host(folder, std::string(parts[0]), applied, plan));
  }
  Listing global = TRY(configuration_of("global"));
  if (global.get("jsv_url").ends_with(folder + "/jsv")) {
    plan.set("global", global, "jsv_url", applied.site_jsv.empty() ? "none" : applied.site_jsv);
    plan.add("", [&] { return store_configuration("global", global); });
  }
  Strings complexes = TRY(complex_lines());
  const std::size_t removed = std::erase_if(complexes, [&](const std::string& line) {
    const bool was_added = std::ranges::count(applied.added_complexes, words(line).at(0)) > 0;
    if (was_added) plan.add(fmt::format("remove the complex {}", words(line).at(0)));
    return was_added;
  });
  if (removed > 0) plan.add("", [&] { return store_once_unused(complexes, global); });
  TRY(plan.carry_out(dry_run));
  if (dry_run) return {};
  applied.added_complexes.clear();
  // A host runs the wrapper until it has heard of the change, and the wrapper needs the rest of the file.
  std::erase_if(applied.before, [](const std::string& line) { return !contains(line, " runs "); });
  return write_applied(folder, applied);
}

}  // namespace berth::engines::sge
