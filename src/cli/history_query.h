// The filters that `history` and `history export` share.
#pragma once

#include <memory>
#include <optional>

#include "base/options.h"
#include "base/result.h"
#include "cli/verb.h"
#include "engines/job_run.h"
#include "history/store.h"
#include "model/record.h"

namespace berth::cli {

Options history_filters();

struct HistorySearch {
  std::unique_ptr<history::Store> store;
  history::Query query;
  std::optional<engines::JobRun> run;  // The one attempt that is meant, if JOB was the id of a run.
  bool up_to_date = true;              // If not, the user has been told why.
  bool lacks_other_nodes = false;

  // Whether a record that the query has found is wanted.
  [[nodiscard]] bool admits(const Record& record) const { return !run || run->has_made(record); }
  // For when nothing was found.
  void explain_emptiness() const;
};

// Brings history up to date, opens it for reading, and reads the filters and the JOB operand.
Result<HistorySearch> prepare_search(const Arguments& arguments);

}  // namespace berth::cli
