#include "engines/sge/setup/files.h"

#include "engines/sge/claims.h"
#include "engines/sge/setup/wanted.h"
#include "setup/blahp.h"
#include "setup/history.h"
#include "setup/paths.h"
#include "sys/environment.h"
#include "sys/spawn.h"

namespace berth::engines::sge {
namespace {

constexpr std::string_view kGridHook = R"(#!/bin/sh
# {purpose}
export BERTH_HOME={home}
exec {program} hook {hook} {folder}{options}
)";

// The server's JSV is never shown the script. This one runs in qsub, and is plain shell so that it answers even if
// berth cannot run. qsub would fail on anything in the JSV's own standard error, and prints a JSV's log among its job
// ids.
constexpr std::string_view kCheckingJsv = R"sh(#!/bin/sh
# A client JSV, for "-jsv" in sge_request. It shows the errors and warnings of `berth check`, and accepts every job.
exec 2>/dev/null
# The messages go to the standard error of qsub, which has started this through a shell.
client=$PPID
[ "$(cat "/proc/$client/comm")" != sh ] || client=$(cut -d ' ' -f 4 "/proc/$client/stat")
while read -r kind name value; do
    case $kind in
    START) script='' options='' && echo STARTED ;;
    PARAM)
        case $name in
        CMDNAME) script=$value ;;
        b) [ "$value" != y ] || binary=1 ;;
        l_hard) options=$(printf '%s\n-l\n%s' "$options" "$value") ;;
        pe_name) environment=$value ;;
        pe_min) slots=$value ;;
        esac ;;
    BEGIN)
        [ -z "$environment" ] || options=$(printf '%s\n-pe\n%s\n%s' "$options" "$environment" "$slots")
        [ -n "$binary" ] || BERTH_SCRIPT=$script BERTH_OPTIONS=$options \
            timeout -s KILL 3 {program} hook sge-check </dev/null >>"/proc/$client/fd/2"
        binary='' environment=''
        echo 'RESULT STATE ACCEPT' ;;
    QUIT) exit ;;
    esac
done
)sh";

constexpr std::string_view kLoginProfile = R"sh(# shellcheck shell=sh
# For /etc/profile.d on execution hosts. A login through qlogin or qrsh is confined to its cards like any job, but
# loses the job's variables. This brings them back.
berth_claim=$(sed -n 's|.*/berth-sge/\([^/]*\).*|{}/\1.sh|p' /proc/self/cgroup | head -n 1)
# shellcheck source=/dev/null
if [ -r "$berth_claim" ]; then . "$berth_claim"; fi
unset berth_claim
)sh";

constexpr std::string_view kBlahpDirectives = R"sh(    resource=$(sed -n 's/^resource //p' {}/applied 2>/dev/null)
    printf '#$ -l %s=%s\n' "${{resource:-{}}}" "$count"
    [ -n "$model" ] || exit 0
    # Whole words of the model, so that a10 is no a100.
    model=$(printf %s "$model" | tr 'A-Z.-' 'a-z__')
    printf '#$ -l berth_gpu_model=%s|%s_*|*_%s|*_%s_*\n' "$model" "$model" "$model" "$model")sh";

Result<setup::Setup> prepare_setup(const setup::Invocation& invocation) {
  using setup::shell_word;
  const std::string& folder = invocation.folder;
  const Wanted wanted = TRY(read_wanted(invocation.arguments));
  const queue::Home home = TRY(setup::home_to_set_up());
  const std::string program = sys::own_program_path();
  if (shell_word(folder) != folder)
    return bad_input("Grid Engine cannot name the folder {}", quote(folder))
        .help("use one of letters, digits and /._-+ only");
  std::string options;
  for (const auto& [host, gpus] : wanted.hosts) options += fmt::format(" \\\n    --host {}:{}", host, gpus);
  if (!wanted.resource.empty()) options += " --resource " + wanted.resource;
  if (!wanted.per.empty()) options += " --per " + wanted.per;

  setup::Setup setup{.can_be_repeated = true};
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
  setup.files.push_back({"check-jsv", fmt::format(kCheckingJsv, fmt::arg("program", shell_word(program))), true});
  setup.files.push_back({"profile.sh", fmt::format(kLoginProfile, kClaimsFolder)});
  const std::string resource = wanted.resource.empty() ? "gpu" : wanted.resource;
  setup.files.push_back(setup::blahp_file("sge", fmt::format(kBlahpDirectives, shell_word(folder), resource)));
  Strings cell;
  for (const char* const name : {"SGE_ROOT", "SGE_CELL"}) {
    if (const std::string value = sys::variable(name); !value.empty() && shell_word(value) == value)
      cell.push_back(fmt::format("{}={}", name, value));
  }
  if (sys::variable("SGE_ROOT").empty())
    setup.warnings.emplace_back(
        "SGE_ROOT is not set, so berth-sync.service will look for the cell where Debian keeps it; sudo drops that "
        "variable");
  append(setup.files, TRY(setup::history_files(invocation, home, "sge", cell)));
  setup.next_steps =
      fmt::format(R"(Wrote Grid Engine's hooks to {0}. The master and each GPU host need that folder, and {1}.

1. As root on an admin host. It adds the file `applied`, so copy the folder again if it is not shared:
     {0}/apply --dry-run
     {0}/apply
2. For one history of the whole cell, run history.sql in PostgreSQL, and run this again with --database.
3. On each GPU host, and the first line also wherever people log in:
     install -D -m 644 {0}/berth.toml {2}
     install -m 644 {0}/profile.sh /etc/profile.d/berth.sh
     install -m 644 {0}/berth-sync.* /etc/systemd/system/
     systemctl enable --now berth-sync.timer
4. Behind a grid gateway, give BLAHP {0}/sge_local_submit_attributes.sh.
5. To show what `berth check` finds as each script is submitted, add to the cell's common/sge_request:
     -jsv {0}/check-jsv
)",
                  folder, program, shell_word(home.settings_file()));
  setup::warn_if_replaceable(program, setup);
  return setup;
}

}  // namespace

setup::Target setup_target() {
  return {.name = "sge",
          .summary =
              "hooks that assign, confine and record cards on Grid Engine, and `apply`, which puts them into\n"
              "the cell. They also run from DIR.",
          .example = "sudo SGE_ROOT=$SGE_ROOT berth setup sge --out $SGE_ROOT/berth --host 'gpu[1-4]:8'",
          .options = Options{{"host", 0, "NAME:GPUS", "sge: an execution host and its number of cards"},
                             {"resource", 0, "NAME",
                              "sge: the complex that counts GPUs (default the cell's own, or else gpu)"},
                             {"per", 0, "UNIT", "sge: count a new complex per job (the default) or per slot"}} +
                     setup::database_options(),
          .option_for_operands = "host",
          .prepare = prepare_setup};
}

}  // namespace berth::engines::sge
