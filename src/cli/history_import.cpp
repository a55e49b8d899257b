#include "check/this_host.h"
#include "cli/verb.h"
#include "engines/history.h"
#include "engines/kernel_log_import.h"
#include "engines/slurm/log_import.h"
#include "formats/record_json.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/lines.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

constexpr std::size_t kBatch = 5000;
constexpr std::uint64_t kMostComplaints = 10;

std::string own_cluster_name() {
  check::Library library;
  const std::optional<formats::slurm::SlurmConf> conf = check::own_slurm_site(library).value_or(check::Site()).slurm;
  return conf ? lower(value_of(conf->find("ClusterName"))) : "";
}

Result<engines::slurm::LogOrigin> origin_of_logs(const Arguments& arguments) {
  engines::slurm::LogOrigin origin{.host = arguments.last("host").value_or(sys::host_name()),
                                   .cluster = arguments.last("cluster").value_or(own_cluster_name())};
  if (!arguments.has("assume-layout") && !arguments.has("cards")) return origin;
  std::vector<Gpu> cards;
  for (const GpuStatus& status : TRY(cards_named_by(arguments))) {
    if (status.gpu.host == origin.host) cards.push_back(status.gpu);
  }
  if (cards.empty())
    return bad_input("no card of {} is known here", origin.host)
        .help("run this on that host, or give --cards its `berth gpus --engine local --json`");
  origin.assumed_cards = std::move(cards);
  return origin;
}

// A bad line is reported and skipped. The good ones around it are kept.
class Importer {
 public:
  explicit Importer(history::Store& store) : store_(store) {}

  // Fails only if the store does.
  Result<> read(const std::string& path) {
    Result<sys::LineReader> reader = sys::LineReader::open(path);
    kind_ = Kind::kUnknown;
    const auto status = sys::status_of(path);
    kernel_log_.set_written(status && path != "-" ? Time(Seconds(status->st_mtime)) : sys::now());
    for (std::uint64_t number = 1; reader; ++number) {
      const Result<std::optional<std::string_view>> next = reader->next();
      if (!next) {
        reader = Failure(next.error());
      } else if (kind_ <= Kind::kRecords && trim(next->value_or("")) == "{") {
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

  Result<int> finish(const Arguments& arguments) {
    if (has_log_) TRY(add_log(TRY(origin_of_logs(arguments))));
    TRY(flush());
    if (has_kernel_log_) TRY(add_kernel_log(arguments));
    progress_.clear();
    if (unreadable_ > kMostComplaints)
      sys::tell(fmt::format("{} more lines were unreadable", unreadable_ - kMostComplaints));
    TRY(print(fmt::format("{} added, {} updated, {} already there\n", total_.added, total_.updated, total_.unchanged)));
    return unreadable_ == 0 ? 0 : 2;
  }

 private:
  enum class Kind : std::uint8_t { kUnknown, kRecords, kSlurmdLog, kKernelLog };

  Result<> take(std::string_view line, const std::string& path, std::uint64_t number) {
    const bool is_record = kind_ <= Kind::kRecords && trim(line).starts_with('{');
    const std::string plain = is_record ? "" : undecorated(line);
    line = trim(is_record ? line : plain);
    if (++lines_ % 4096 == 0) progress_.show(lines_, "line");
    if (kind_ <= Kind::kRecords && formats::slurm::is_slurmd_line(line)) kind_ = Kind::kSlurmdLog;
    if (kind_ == Kind::kUnknown && formats::is_kernel_log_line(line)) kind_ = Kind::kKernelLog;
    if (kind_ == Kind::kSlurmdLog) {
      has_log_ = true;
      log_.read(line);
      return {};
    }
    if (kind_ == Kind::kKernelLog) {
      has_kernel_log_ = true;
      if (std::optional<formats::LoggedFault> fault = kernel_log_.read(line)) logged_.push_back(*std::move(fault));
      return {};
    }
    // The output of `history --json` is the same lines, in brackets and with commas.
    if (line.ends_with(',')) line.remove_suffix(1);
    if (line.empty() || line == "[" || line == "]" || line == "[]") return {};
    Result<std::variant<Record, Fault>> entry = formats::entry_from_json(line);
    if (!entry) {
      complain(Failure(std::move(entry.error())).in(fmt::format("{}:{}", path, number)).error());
      return {};
    }
    kind_ = Kind::kRecords;
    if (Fault* const fault = std::get_if<Fault>(&*entry)) card_faults_.push_back(std::move(*fault));
    if (Record* const record = std::get_if<Record>(&*entry)) {
      append(faults_of_jobs_, std::exchange(record->faults, {}));
      batch_.push_back(std::move(*record));
    }
    return batch_.size() < kBatch ? Result<>() : flush();
  }

  Result<> add_log(const engines::slurm::LogOrigin& origin) {
    const std::vector<Record> records = TRY(engines::slurm::records_from_log(log_, origin, store_));
    const std::size_t jobs = log_.records().size();
    total_.unchanged += jobs - records.size();
    append(batch_, records);
    const auto lacks_uuid = [](const Record& record) {
      return std::ranges::any_of(record.gpus, &std::string::empty, &Gpu::uuid);
    };
    if (jobs == 0) {
      sys::tell({.message = "the log names no job's GPUs",
                 .help = "slurmd logs them with ConstrainDevices, and DebugFlags=Gres or SlurmdDebug=debug"});
    } else if (std::ranges::any_of(records, lacks_uuid)) {
      sys::tell({.message = fmt::format("the log of {} gives minor numbers, and no proof of which cards had them",
                                        origin.host),
                 .help = "if no card has been moved or renumbered since, import it again there with --assume-layout"});
    }
    return {};
  }

  Result<> add_kernel_log(const Arguments& arguments) {
    engines::KernelLogOrigin origin{.host = arguments.last("host").value_or(sys::host_name())};
    if (const auto boot = arguments.last("boot"))
      origin.boot = TRY(in_context("--boot", parse_moment(*boot, sys::now())));
    if (logged_.empty()) sys::tell("the kernel's log has no fault of an NVIDIA card");
    Result<std::vector<Fault>> faults = engines::faults_from_log(std::move(logged_), origin, store_);
    if (!faults) complain(faults.error());
    card_faults_ = faults.value_or(std::vector<Fault>());
    return flush();
  }

  Result<> flush() {
    TRY(store_.add_faults(std::exchange(faults_of_jobs_, {})));
    const std::uint64_t fresh = TRY(store_.add_faults(card_faults_));
    total_.added += fresh;
    total_.unchanged += std::exchange(card_faults_, {}).size() - fresh;
    const history::Changes changes = TRY(store_.add(std::exchange(batch_, {})));
    total_.added += changes.added;
    total_.updated += changes.updated;
    total_.unchanged += changes.unchanged;
    return {};
  }

  void complain(const Error& error) {
    progress_.clear();
    if (++unreadable_ <= kMostComplaints) sys::tell(error);
  }

  history::Store& store_;
  std::vector<Record> batch_;
  formats::slurm::SlurmdLog log_;
  formats::KernelLog kernel_log_{sys::now()};
  std::vector<formats::LoggedFault> logged_;
  std::vector<Fault> card_faults_;
  std::vector<Fault> faults_of_jobs_;  // These are counted with their records.
  Kind kind_ = Kind::kUnknown;         // Of the file that is being read.
  bool has_kernel_log_ = false;
  sys::Progress progress_;
  std::uint64_t lines_ = 0;
  bool has_log_ = false;
  history::Changes total_;
  std::uint64_t unreadable_ = 0;
};

Result<int> import_records(const Arguments& arguments) {
  if (arguments.operands.empty()) return bad_input("name a file to import, or - for standard input");
  const queue::Home home = TRY(queue::Home::locate());
  const std::unique_ptr<history::Store> store = TRY(engines::history_to_change(home));
  Importer importer(*store);
  for (const std::string& path : arguments.operands) TRY(importer.read(path));
  return importer.finish(arguments);
}

}  // namespace

Verb history_import_verb() {
  return {
      .usage = "[OPTIONS] FILE...",
      .details =
          R"(Importing twice changes nothing. A line that cannot be read is reported, the others are imported, and the
exit code is 2.

  ssh other-server berth history export | berth history import -
  berth history import --assume-layout $(ls -rt /var/log/slurm/slurmd.log*)
  journalctl -o short-iso _TRANSPORT=kernel | berth history import -

Give slurmd's logs one host at a time, the oldest first. They may be compressed with gzip.
)",
      .options = {{"host", 0, "NODE", "the node whose logs these are (default this one)"},
                  {"boot", 0, "TIME", "when it started, for a kernel log that gives only the seconds since"},
                  {"cluster", 0, "NAME", "its cluster (default this one's)"},
                  {"assume-layout", 0, "", "take each minor number in the logs for the card that has it today"},
                  {"cards", 0, "FILE", "likewise, from the node's `berth gpus --engine local --json`"}},
      .run = import_records};
}

}  // namespace berth::cli
