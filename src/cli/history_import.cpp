#include "cli/verb.h"
#include "formats/record_json.h"
#include "queue/home.h"
#include "sys/lines.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

constexpr std::size_t kBatch = 5000;
constexpr std::uint64_t kMostComplaints = 10;

// A bad line is reported and skipped. The good ones around it are kept.
class Importer {
 public:
  explicit Importer(history::Store& store) : store_(store) {}

  // Fails only if the store does.
  Result<> read(const std::string& path) {
    Result<sys::LineReader> reader = sys::LineReader::open(path);
    for (std::uint64_t number = 1; reader; ++number) {
      const Result<std::optional<std::string_view>> next = reader->next();
      if (!next) {
        reader = Failure(next.error());
      } else if (trim(next->value_or("")) == "{") {
        reader = bad_input("{}:{}: a record is spread over several lines", path, number)
                     .help("`jq -c '.[]'` puts each item of a list on one line");
      } else if (const std::optional<std::string_view> line = *next) {
        TRY(take(*line, path, number));
      } else {
        return {};
      }
    }
    complain(reader.error());
    return {};
  }

  Result<int> finish() {
    TRY(flush());
    if (faults_ > kMostComplaints) sys::tell(fmt::format("{} more lines were unreadable", faults_ - kMostComplaints));
    TRY(print(fmt::format("{} added, {} updated, {} already there\n", total_.added, total_.updated, total_.unchanged)));
    return faults_ == 0 ? 0 : 2;
  }

 private:
  Result<> take(std::string_view line, const std::string& path, std::uint64_t number) {
    line = trim(line);
    // The output of `history --json` is the same lines, in brackets and with commas.
    if (line.ends_with(',')) line.remove_suffix(1);
    if (line.empty() || line == "[" || line == "]" || line == "[]") return {};
    Result<Record> record = formats::record_from_json(line);
    if (record) {
      batch_.push_back(*std::move(record));
    } else {
      complain(Failure(std::move(record.error())).in(fmt::format("{}:{}", path, number)).error());
    }
    return batch_.size() < kBatch ? Result<>() : flush();
  }

  Result<> flush() {
    const history::Changes changes = TRY(store_.add(std::exchange(batch_, {})));
    total_.added += changes.added;
    total_.updated += changes.updated;
    total_.unchanged += changes.unchanged;
    return {};
  }

  void complain(const Error& error) {
    if (++faults_ <= kMostComplaints) sys::tell(error);
  }

  history::Store& store_;
  std::vector<Record> batch_;
  history::Changes total_;
  std::uint64_t faults_ = 0;
};

Result<int> import_records(const Arguments& arguments) {
  if (arguments.operands.empty()) return bad_input("name a file to import, or - for standard input");
  const queue::Home home = TRY(queue::Home::locate());
  const std::unique_ptr<history::Store> store = TRY(home.write_history(Seconds(30)));
  Importer importer(*store);
  for (const std::string& path : arguments.operands) TRY(importer.read(path));
  return importer.finish();
}

}  // namespace

Verb history_import_verb() {
  return {
      .usage = "FILE...",
      .details =
          R"(Importing twice changes nothing. A line that cannot be read is reported, the others are imported, and the
exit code is 2.

  ssh other-server berth history export | berth history import -
)",
      .run = import_records};
}

}  // namespace berth::cli
