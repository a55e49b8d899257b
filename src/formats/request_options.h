// The one grammar of requests: for berth's flags and for #SBATCH lines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/options.h"
#include "model/request.h"

namespace berth::formats {

// berth's own options, which have help, and sbatch's, which do not.
const Options& request_options();

// Builds a request from options in the order given. A later option overrides an earlier one.
class RequestBuilder {
 public:
  // Does nothing for an option that is not among request_options().
  Result<> apply(const GivenOption& option);
  [[nodiscard]] Result<Request> finish() const;

  [[nodiscard]] const std::string& engine() const { return engine_; }
  // The options seen that mean something only on a cluster, such as "--partition".
  [[nodiscard]] const Strings& cluster_options() const { return cluster_options_; }

 private:
  enum class Per : std::uint8_t { kJob, kTask, kCpu, kGpu };

  Result<> set_gpus(std::string_view text, Per per);
  Result<> set_gres(std::string_view text);
  Result<> set_cpus(std::string_view text, Per per);
  Result<> set_memory(std::string_view text, Per per);
  Result<> apply_resource(std::string_view name, const std::string& value);
  Result<> apply_other(std::string_view name, const std::string& value);

  Request request_;
  std::optional<std::uint32_t> gpus_;
  std::optional<std::uint32_t> gpus_per_task_;
  std::string type_in_count_;  // The "a100" of "a100:2".
  std::optional<std::uint32_t> tasks_;
  bool total_tasks_given_ = false;
  std::uint32_t tasks_per_gpu_ = 0;
  std::uint32_t cpus_ = 0;
  Per cpus_per_ = Per::kTask;
  Bytes memory_ = 0;
  Per memory_per_ = Per::kJob;
  std::string engine_;
  Strings cluster_options_;
};

}  // namespace berth::formats
