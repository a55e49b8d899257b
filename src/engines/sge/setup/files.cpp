#include <algorithm>

#include "base/host_list.h"
#include "engines/setup.h"
#include "engines/sge/claims.h"
#include "engines/sge/hooks.h"
#include "sys/environment.h"
#include "sys/spawn.h"

namespace berth::engines {
namespace {

constexpr std::string_view kGridHook = R"(#!/bin/sh
# {purpose}
export BERTH_HOME={home}
exec {program} hook {hook} {folder}{options}
)";

constexpr std::string_view kLoginProfile = R"sh(# shellcheck shell=sh
# For /etc/profile.d on execution hosts. A login through qlogin or qrsh is confined to its cards like any job, but
# loses the job's variables. This brings them back.
berth_claim=$(sed -n 's|.*/berth-sge/\([^/]*\).*|{}/\1.sh|p' /proc/self/cgroup | head -n 1)
# shellcheck source=/dev/null
if [ -r "$berth_claim" ]; then . "$berth_claim"; fi
unset berth_claim
)sh";

bool is_plain_word(std::string_view text, std::string_view others) {
  return !text.empty() && is_name_character(text.front()) && std::ranges::all_of(text, [&](char c) {
    return is_name_character(c) || others.find(c) != std::string_view::npos;
  });
}

}  // namespace

Result<sge::Wanted> read_wanted(const Arguments& arguments) {
  sge::Wanted wanted{.resource = arguments.last("resource").value_or(""), .per = arguments.last("per").value_or("")};
  if (arguments.has("resource") && !is_plain_word(wanted.resource, ""))
    return bad_input("--resource: {} is not the name of a complex", quote(wanted.resource));
  if (arguments.has("per") && !is_among(wanted.per, "job slot")) return bad_input("--per: write job or slot");
  for (const GivenOption& option : arguments.options) {
    if (option.name != "host") continue;
    const auto [names, count] = cut(option.value, ':');
    const auto gpus = to_number<std::uint8_t>(count);
    const Strings hosts = TRY(in_context("--host", expand_host_list(names)));
    if (!gpus || hosts.empty() ||
        !std::ranges::all_of(hosts, [](const std::string& host) { return is_plain_word(host, "-."); }))
      return bad_input("--host: {} is not a host and its number of GPUs", quote(option.value))
          .help("write node1:4, or 'node[1-8]:4'");
    for (const std::string& host : hosts) {
      if (std::ranges::count(wanted.hosts, host, &decltype(wanted.hosts)::value_type::first) > 0)
        return bad_input("--host names {} twice", host);
      wanted.hosts.emplace_back(host, *gpus);
    }
  }
  if (wanted.hosts.empty())
    return bad_input("name the hosts that have GPUs").help("for example: --host node1:4 --host node2:8");
  return wanted;
}

Result<Setup> sge_setup(const std::string& folder, const sge::Wanted& wanted) {
  const queue::Home home = TRY(home_to_set_up());
  const std::string program = sys::own_program_path();
  if (shell_word(folder) != folder)
    return bad_input("Grid Engine cannot name the folder {}", quote(folder))
        .help("use one of letters, digits and /._-+ only");
  std::string options;
  for (const auto& [host, gpus] : wanted.hosts) options += fmt::format(" \\\n    --host {}:{}", host, gpus);
  if (!wanted.resource.empty()) options += " --resource " + wanted.resource;
  if (!wanted.per.empty()) options += " --per " + wanted.per;

  Setup setup;
  const auto add_hook = [&](const std::string& name, std::string_view purpose, const std::string& more) {
    setup.files.push_back(
        {name,
         fmt::format(kGridHook, fmt::arg("purpose", purpose), fmt::arg("home", shell_word(home.folder())),
                     fmt::arg("program", shell_word(program)), fmt::arg("hook", "sge-" + name),
                     fmt::arg("folder", folder), fmt::arg("options", more)),
         true});
  };
  add_hook("shepherd", "shepherd_cmd: gives the job its cards, confines it to them, and records it.", "");
  add_hook("sensor", "load_sensor: reports the cards that are usable and free.", "");
  add_hook("jsv", "jsv_url: notes in each job how many GPUs it asked for.", "");
  add_hook("apply", "Puts the hooks into the cell. With --dry-run, it only says what it would change.",
           options + " \"$@\"");
  add_hook("remove", "Undoes apply. It also takes --dry-run.", " \"$@\"");
  setup.files.push_back({"profile.sh", fmt::format(kLoginProfile, sge::kClaimsFolder)});
  setup.files.push_back(blahp_file_for_sge(folder, wanted.resource.empty() ? "gpu" : wanted.resource));
  Strings cell;
  for (const char* const name : {"SGE_ROOT", "SGE_CELL"}) {
    if (const std::string value = sys::variable(name); !value.empty() && shell_word(value) == value)
      cell.push_back(fmt::format("{}={}", name, value));
  }
  if (sys::variable("SGE_ROOT").empty())
    setup.warnings.emplace_back(
        "SGE_ROOT is not set, so berth-sync.service will look for the cell where Debian keeps it; sudo drops that "
        "variable");
  append(setup.files, history_files(home, "sge", cell));
  setup.next_steps =
      fmt::format(R"(Wrote Grid Engine's hooks to {0}. The master and each GPU host need that folder, and {1}.

1. As root on an admin host. It adds the file `applied`, so copy the folder again if it is not shared:
     {0}/apply --dry-run
     {0}/apply
2. For one history of the whole cell, run history.sql in PostgreSQL, and set `database` in berth.toml.
3. On each GPU host, and the first line also wherever people log in:
     install -D -m 644 {0}/berth.toml {2}
     install -m 644 {0}/profile.sh /etc/profile.d/berth.sh
     install -m 644 {0}/berth-sync.* /etc/systemd/system/
     systemctl enable --now berth-sync.timer
4. Behind a grid gateway, give BLAHP {0}/sge_local_submit_attributes.sh.
)",
                  folder, program, shell_word(home.settings_file()));
  warn_if_replaceable(program, setup);
  return setup;
}

}  // namespace berth::engines
