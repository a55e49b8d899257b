#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/codec.h"
#include "base/size.h"
#include "model/request.h"

namespace berth::requests {

// What a job's Request::labels hold: things that mean nothing to the queue, and that Slurm's commands show.
struct Labels {
  std::string partition;
  std::string account;
  std::string qos;
  std::string comment;
  std::string features;
  std::string wckey;
  std::string command;
  std::string folder;
  Streams streams;
  std::uint32_t tasks = 1;
  std::uint32_t cpus_per_task = 0;
  Bytes memory_per_cpu = 0;
  bool is_batch = true;
  bool gpus_are_per_node = true;
  BERTH_FIELDS(partition, account, qos, comment, features, wckey, command, folder, streams, tasks, cpus_per_task,
               memory_per_cpu, is_batch, gpus_are_per_node)

  static constexpr std::size_t kLongestText = 1024;

  // The member that holds the value of that option of sbatch, or null if none does.
  std::string* text_of(std::string_view option) {
    if (option == "partition") return &partition;
    if (option == "account") return &account;
    if (option == "qos") return &qos;
    if (option == "comment") return &comment;
    if (option == "constraint") return &features;
    if (option == "wckey") return &wckey;
    return nullptr;
  }
};

}  // namespace berth::requests
