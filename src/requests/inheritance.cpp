#include "requests/inheritance.h"

#include "formats/slurm/values.h"

namespace berth::requests {

Inheritance inherited_by(const Request& request, Inheritance submitters) {
  Inheritance inherited = std::move(submitters);
  inherited.environment = formats::slurm::exported(inherited.environment, request.exports);
  // A job that brings no limits keeps those of the daemon.
  if (!request.inherits_limits) inherited.limits.clear();
  return inherited;
}

}  // namespace berth::requests
