#include "sync/sync.h"

#include "support.h"
#include "sys/host.h"

namespace berth::sync {
namespace {

Result<> complete_as_failed(history::Store& store, const history::Query& incomplete,
                            const config::Settings& /*settings*/, engines::CompletionReport& report) {
  std::vector<Record> records = TRY(history::find_all(store, incomplete));
  std::erase_if(records, [](const Record& record) { return record.engine != "pbs"; });
  for (Record& record : records) {
    record.name = "train";
    record.outcome.state = JobState::kFailed;
  }
  report.completed += TRY(store.add(records)).updated;
  return {};
}

Result<std::uint64_t> fail_to_ask(history::Store& /*store*/, const history::Spool& /*spool*/) {
  return fail("the server is down");
}

TEST(Sync, CompletesRecordsThroughTheEntryOfTheirEngine) {
  const Scratch folder;
  const queue::Home home(folder.path());
  const history::Spool spool(home.spool_folder());
  const Time start = sys::now() - Seconds(60);
  must(spool.put({.engine = "pbs", .job = "1", .host = "n1", .started = start, .ended = start}));
  must(spool.put({.engine = "lsf", .job = "2", .host = "n1", .started = start, .ended = start}));
  const std::vector<engines::EngineEntry> entries = {
      {.name = "own"},
      {.name = "pbs", .completion = {.complete_stored = complete_as_failed, .complete_running = fail_to_ask}}};

  const SyncReport report = must(sync_history(entries, home, {}));
  EXPECT_EQ(report.forwarded, 2U);
  EXPECT_EQ(report.completed, 1U);
  ASSERT_EQ(report.troubles.size(), 1U);
  EXPECT_EQ(report.troubles.front().message, "the server is down");
  EXPECT_THAT(spool.paths(), IsEmpty());

  const std::unique_ptr<history::Store> store = must(home.read_history());
  const Record of_listed_engine = must(history::find_all(*store, {.job = "1"})).at(0);
  EXPECT_EQ(of_listed_engine.outcome.state, JobState::kFailed);
  const Record of_unlisted_engine = must(history::find_all(*store, {.job = "2"})).at(0);
  EXPECT_EQ(of_unlisted_engine.outcome.state, JobState::kUnknown);
}

}  // namespace
}  // namespace berth::sync
