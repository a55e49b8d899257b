// The keys of `scontrol update` that take the same value as an option of sbatch.
#pragma once

#include <array>
#include <string_view>

namespace berth::requests {

struct ScontrolKey {
  std::string_view key;
  std::string_view option;
};

// Where an option has several keys, berth gives Slurm the first.
inline constexpr std::array kScontrolKeys = std::to_array<ScontrolKey>({
    {"TimeLimit", "time"},
    {"JobName", "job-name"},
    {"Name", "job-name"},
    {"Gres", "gres"},
    {"TresPerNode", "gres"},
    {"CPUsPerTask", "cpus-per-task"},
    {"NumTasks", "ntasks"},
    {"NumNodes", "nodes"},
    {"TasksPerNode", "ntasks-per-node"},
    {"MinMemoryNode", "mem"},
    {"MinMemoryCPU", "mem-per-cpu"},
    {"Dependency", "dependency"},
    {"StartTime", "begin"},
    {"EligibleTime", "begin"},
    {"Nice", "nice"},
    {"Priority", "priority"},
    {"Partition", "partition"},
    {"Account", "account"},
    {"QOS", "qos"},
    {"Features", "constraint"},
    {"Comment", "comment"},
    {"WCKey", "wckey"},
    {"ReqNodeList", "nodelist"},
    {"ExcNodeList", "exclude"},
    {"ReservationName", "reservation"},
    {"Licenses", "licenses"},
    {"Deadline", "deadline"},
    {"TimeMin", "time-min"},
    {"MailType", "mail-type"},
    {"MailUser", "mail-user"},
    {"StdOut", "output"},
    {"StdErr", "error"},
    {"StdIn", "input"},
    {"WorkDir", "chdir"},
});

}  // namespace berth::requests
