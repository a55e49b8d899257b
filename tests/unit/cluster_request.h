#pragma once

#include <vector>

#include "requests/request_options.h"

namespace berth::requests {

// The request that a command line makes in sbatch's dialect.
inline Result<Request> cluster_request(const std::vector<GivenOption>& options) {
  RequestBuilder builder(Dialect::kSbatch);
  for (const GivenOption& option : options) TRY(builder.apply(option, options));
  return builder.finish();
}

}  // namespace berth::requests
