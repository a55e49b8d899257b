// Reading the files of `history import`, each of which is known by its lines.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "engines/entry.h"
#include "formats/kernel_log.h"
#include "history/intake.h"
#include "sys/host.h"
#include "sys/terminal.h"

namespace berth::cli {

// A log makes sense only once all of its files are read. Each is nothing if no file was of its kind.
struct ImportedLogs {
  std::map<std::string_view, std::unique_ptr<engines::EngineLog>> of_engines;  // The key is the engine's name.
  std::optional<std::vector<formats::LoggedFault>> kernel;
};

// Exported records and faults go to the intake at once. A bad line is reported and skipped, and the good ones around it
// are kept.
class ImportReader {
 public:
  explicit ImportReader(history::Intake& intake) : intake_(intake) {}

  // Fails only if the store does.
  Result<> read(const std::string& path);
  // After the last file.
  ImportedLogs take_logs();

  // Only the first few are told.
  void complain(const Error& error);
  // Says how many were not told. True if there were none at all.
  [[nodiscard]] bool end_complaints() const;

 private:
  enum class Kind : std::uint8_t { kUnknown, kRecords, kEngineLog, kKernelLog };

  Result<> take(std::string_view line, const std::string& path, std::uint64_t number);
  Result<> take_entry(std::string_view line, const std::string& path, std::uint64_t number);
  void voice_doubts();

  history::Intake& intake_;
  Kind kind_ = Kind::kUnknown;                // Of the file that is being read.
  engines::EngineLog* engine_log_ = nullptr;  // It takes the file's lines while the kind is kEngineLog.
  std::vector<Error> doubts_;                 // About its lines, while it may turn out to be of no kind at all.
  ImportedLogs logs_;
  formats::KernelLog kernel_log_{sys::now()};
  sys::Progress progress_;
  std::uint64_t lines_ = 0;
  std::uint64_t complaints_ = 0;
};

}  // namespace berth::cli
