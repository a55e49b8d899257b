#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/size.h"
#include "base/text.h"
#include "base/time.h"
#include "model/job.h"
#include "model/job_view.h"
#include "model/record.h"
#include "queue/client/client.h"
#include "requests/labels.h"

namespace berth::compat {

// The queue's jobs, in Slurm's terms.

struct ListedJob {
  JobView view;
  requests::Labels labels;
  bool is_script_row = false;         // sacct's row "12.batch".
  std::optional<std::uint32_t> step;  // For its row "12.0". The record then has that step's outcome, times and cards.

  [[nodiscard]] const Record& record() const { return view.record; }
  // What follows the job's id in a row of sacct's: ".batch", ".0" or nothing.
  [[nodiscard]] std::string suffix() const;
  [[nodiscard]] JobState state() const { return view.record.outcome.state; }
  // "12", "12_3" or "12_[4-9%2]".
  [[nodiscard]] std::string id() const;
  // Each task that has started has one of its own.
  [[nodiscard]] std::string number() const;
  [[nodiscard]] std::string task() const;  // Empty for a plain job.
  [[nodiscard]] std::string_view state_name() const;
  [[nodiscard]] std::string_view state_code() const;
  [[nodiscard]] std::string reason() const;
  [[nodiscard]] std::string partition() const;
  [[nodiscard]] std::string node() const { return view.record.started ? view.record.host : ""; }
  [[nodiscard]] std::uint32_t cpus() const { return std::max(1U, view.resources.cpus); }
  [[nodiscard]] Seconds elapsed() const;
  [[nodiscard]] std::optional<Time> start() const {
    return view.record.started ? view.record.started : view.expected_start;
  }
  [[nodiscard]] std::optional<Time> end() const;
  [[nodiscard]] std::string exit_code() const;  // "3:0", or "0:9" after a signal.
  [[nodiscard]] std::string dependency() const;
  [[nodiscard]] std::string gres() const;  // "gpu:a100:2", or empty.
  [[nodiscard]] std::string uuids() const;
  // "cpu=2,mem=1G,node=1,billing=2,gres/gpu=2"
  [[nodiscard]] std::string tres() const;
  [[nodiscard]] std::string file(const std::string& pattern) const;
};

Result<std::vector<JobId>> job_ids_in(const Strings& texts);

// "2026-03-02T09:15:04" in local time, or as SLURM_TIME_FORMAT has it.
std::string time_text(std::optional<Time> time, std::string_view unknown);
std::string clock_text(Seconds duration);  // "00:10:00"
std::string size_text(Bytes size);         // "1G", "1500M"
std::string or_null(const std::string& text);

}  // namespace berth::compat
