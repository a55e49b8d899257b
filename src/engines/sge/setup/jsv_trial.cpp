#include "engines/sge/setup/jsv_trial.h"

#include "engines/sge/cell_place.h"
#include "sys/terminal.h"
#include "sys/users.h"
#include "sys/worker.h"

namespace berth::engines::sge {
namespace {

// What qsub said.
std::string submit_trial() {
  const Result<std::string> job = ask({"qsub", "-terse", "-h", "-N", std::string(kTrialName), "-b", "y", "true"});
  if (!job) return job.error().message;
  static_cast<void>(ask({"qdel", std::string(trim(*job))}));
  return "a job did not pass through it";
}

bool reached_jsv(std::string_view said) { return contains_any(said, "JSV berth:"); }

}  // namespace

Result<> try_jsv() {
  std::string said = submit_trial();
  // A cell's min_uid usually turns root away first.
  if (!reached_jsv(said) && sys::is_root()) {
    const auto as_nobody = [] { return sys::become(sys::nobody()).map(submit_trial); };
    said = sys::within(Seconds(150), as_nobody).value_or(said);
  }
  if (contains(said, kTrialPassed)) return {};
  if (reached_jsv(said)) return fail("{}", said);
  sys::tell({.message = "the JSV could not be tried from here: " + said,
             .help = "have a user submit a job now; if the JSV refuses it, run `remove`"});
  return {};
}

}  // namespace berth::engines::sge
