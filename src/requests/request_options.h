// From the options that a user gave to a request, as the table of options directs.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "formats/slurm/shape.h"
#include "model/request.h"
#include "requests/commands.h"
#include "requests/dialect.h"
#include "requests/option_table.h"
#include "requests/request_draft.h"

namespace berth::requests {

// Builds a request from options in the order given. A later option overrides an earlier one.
class RequestBuilder {
 public:
  explicit RequestBuilder(Dialect dialect = Dialect::kLocal, RequestDraft start = {})
      : dialect_(dialect), draft_(std::move(start)) {}

  // Parses the option, passes it on, ignores it or refuses it. An option that has no row, such as --json, is the
  // command's own and is passed over. `beside` holds all the options of the same command line.
  Result<> apply(const GivenOption& option, std::span<const GivenOption> beside = {});
  [[nodiscard]] Result<Request> finish() const { return settle(draft_); }

  // The counts of GPUs, CPUs, memory and tasks as they were stated.
  [[nodiscard]] const formats::slurm::Shape& shape() const { return draft_.shape; }
  // The options that the user should be told were ignored, such as "--qos", each of them once.
  [[nodiscard]] const Strings& ignored() const { return draft_.ignored; }

 private:
  void pass_on(const GivenOption& option);

  Dialect dialect_;
  RequestDraft draft_;
};

}  // namespace berth::requests
