// Whether a site's slurm.conf makes Slurm run berth's hooks.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "formats/slurm/keys.h"

namespace berth::engines::slurm {

// From this release, slurm.conf may have several Prolog= and Epilog= lines. It still has only one TaskProlog=.
constexpr formats::slurm::Release kSeveralScriptsSince = 2405;

struct JobHook {
  std::string_view key;
  std::string_view name;  // Of its file.
  std::string_view purpose;
};
constexpr std::array kJobHooks = {
    JobHook{.key = "Prolog", .name = "prolog", .purpose = "Records the cards that the job was given."},
    JobHook{.key = "Epilog", .name = "epilog", .purpose = "Records the job's end."},
    JobHook{.key = "TaskProlog", .name = "task-prolog", .purpose = "Sets BERTH_JOB_ID and BERTH_GPU_UUIDS."}};

// Whether the value of the hook's key names the hook in that folder, a copy of it or a caller of it.
bool runs_hook(const std::string& value, const std::string& folder, const JobHook& hook);
// The path at which a link would be run along with the site's other scripts, as in its prolog.d. It is empty if the
// value names one script that runs no such folder.
std::string place_among_scripts(const std::string& value, const JobHook& hook);

}  // namespace berth::engines::slurm
