// The one grammar of requests: for berth's flags and for #SBATCH lines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/options.h"
#include "formats/slurm/shape.h"
#include "model/request.h"

namespace berth::requests {

// berth's own options, which have help, and sbatch's, which do not.
const Options& request_options();

// For a cluster: berth reads its own options, and passes Slurm's on as they are.
Result<Request> cluster_request(const std::vector<GivenOption>& options);

// Builds a request from options in the order given. A later option overrides an earlier one.
class RequestBuilder {
 public:
  // Does nothing for an option that is not among request_options().
  Result<> apply(const GivenOption& option);
  [[nodiscard]] Result<Request> finish() const;
  // As it was stated.
  [[nodiscard]] const formats::slurm::Shape& shape() const { return shape_; }

 private:
  Result<> apply_resource(std::string_view name, const std::string& value);
  Result<> apply_other(std::string_view name, const std::string& value);
  [[nodiscard]] formats::slurm::Shape settled_shape() const;

  Request request_;
  formats::slurm::Shape shape_;
  std::uint32_t cpus_ = 0;  // Of --cpus, which counts for the whole node.
};

}  // namespace berth::requests
