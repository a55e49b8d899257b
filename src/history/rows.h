// Records and cards as rows of the tables in schema.cpp.
#pragma once

#include "history/connection.h"
#include "model/record.h"

namespace berth::history {

using Columns = std::span<const std::string_view>;

constexpr std::string_view kKeyColumns = "job, engine, cluster, attempt, moment, host";
constexpr std::string_view kOtherColumns =
    "alias, \"user\", name, state, exit_code, signal, reason, note, submitted, started, ended, isolation, "
    "completeness, "
    "utilisation, peak_memory, joules";
constexpr std::size_t kKeyWidth = 6;
constexpr std::size_t kRecordWidth = 22;
constexpr std::string_view kCardColumns =
    "uuid, host, gpu_index, minor, pci, model, memory, simulated, slurm_index, make, parent";

sys::SqlValue sql(Time time);
// Nothing for NULL.
std::optional<Time> time_in(std::string_view column);
// The values point into the record or the card.
sys::SqlValues row_of(const Record& record);
sys::SqlValues row_of(const Gpu& card);
Record record_from(Columns row);
// For Query::in_brief. It reuses the record's memory, and leaves its cards alone.
constexpr std::string_view kBriefColumns = "job, engine, cluster, attempt, moment, host, \"user\", name, state, ended";
void read_brief(Columns row, Record& record);
Gpu card_from(Columns row);

// "r.job, r.engine" for "job, engine".
std::string qualified(std::string_view table, std::string_view columns);

}  // namespace berth::history
