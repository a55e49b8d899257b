#include "cli/detached_shell.h"

#include <unistd.h>

#include <memory>
#include <utility>

#include "cli/job_draft.h"
#include "cli/verb.h"
#include "isolate/user_manager.h"
#include "sys/environment.h"
#include "sys/host.h"
#include "sys/spawn.h"
#include "sys/terminal.h"
#include "sys/users.h"

namespace berth::cli {
namespace {

// Its arguments are the folder and the command. It lasts as long as the server, and exits as the command did.
constexpr const char* kServingScript = R"sh(dir=$1; shift
mkdir -m 700 "$dir" || exit
trap 'rm -rf "$dir"' EXIT
trap 'exit 143' TERM
pane='dir=$1; shift; trap : INT QUIT; "$@"; echo $? >"$dir/status"'
tmux -S "$dir/socket" start-server \; set-option -s exit-empty on \; set-option -g destroy-unattached off \; \
    new-session -d /bin/sh -c "$pane" sh "$dir" "$@" || exit
: >"$dir/ready"
tmux -S "$dir/socket" wait-for the-end 2>/dev/null
exit "$(cat "$dir/status" 2>/dev/null || echo 129)"
)sh";

// Another user could have made the folder first, once its name was to be seen in ps.
constexpr const char* kJoiningScript = R"(tries=0
until [ -e "$1/ready" ] || [ $((tries += 1)) -gt 600 ]; do sleep 0.1; done
[ -O "$1" ] && [ ! -h "$1" ] || { echo "berth: the shell's tmux is not running" >&2; exit 125; }
unset TMUX
exec tmux -S "$1/socket" attach-session
)";

}  // namespace

std::string users_shell() {
  std::string program = sys::variable("SHELL");
  if (program.empty()) program = sys::find_account(::geteuid()).value_or(sys::Account()).shell;
  return program.empty() ? "/bin/sh" : program;
}

Result<int> start_detached_shell(const Arguments& arguments, const Strings& command) {
  std::unique_ptr<engines::Engine> engine = TRY(engine_for(arguments));
  Request request = TRY(read_request(arguments, *engine, requests::Command::kSubmit));
  if (arguments.has("array")) return bad_input("a shell cannot be an array");
  if (engine->runs_jobs_here() && !sys::find_program("tmux", sys::variable("PATH"), "."))
    return fail("--detach needs tmux, which is not on your PATH");

  Work work{.tmux_folder = fmt::format("/tmp/berth-shell-{:016x}", sys::random_number())};
  work.argv = {"/bin/sh", "-c", kServingScript, "berth-shell", work.tmux_folder};
  // tmux takes a word that ends in a semicolon for the end of its own command.
  for (std::string word : command) work.argv.push_back(word.ends_with(';') ? word.insert(word.size() - 1, "\\") : word);
  JobDraft job = TRY(draft_job(std::move(engine), std::move(request), std::move(work), "shell"));
  sys::unset_variable(job.work.environment, "TMUX");
  // With a session bus, tmux asks systemd to move each shell out of the job's cgroup.
  sys::set_variable(job.work.environment, isolate::kSessionBusVariable, isolate::kNoSessionBus);

  const std::string id = TRY(job.engine->submit(std::move(job.request), std::move(job.work)));
  sys::tell(fmt::format("`berth attach {}` joins the shell, Ctrl-B D leaves it running, and `exit` ends it", id));
  return in_context(fmt::format("job {} is queued", id), print(id + "\n"));
}

Strings joining_command(const std::string& tmux_folder) {
  return {"/bin/sh", "-c", kJoiningScript, "berth-attach", tmux_folder};
}

}  // namespace berth::cli
