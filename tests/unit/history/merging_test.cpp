#include "history/overlay.h"
#include "history/sqlite_store.h"
#include "model/record_fields.h"
#include "model/record_merge.h"
#include "property.h"
#include "support.h"

namespace berth::history {
namespace {

std::unique_ptr<Store> store_with(const std::vector<Record>& records) {
  std::unique_ptr<Store> store = must(open_sqlite_store(":memory:", sys::Database::Access::kWrite, Millis(0)));
  must(store->add(records));
  return store;
}

Record slurm_job(int number, JobState state, const std::string& name) {
  Record job{.engine = "slurm",
             .job = std::to_string(number),
             .host = "box",
             .name = name,
             .outcome = {.state = state},
             .started = Time(Seconds(100 * number))};
  if (has_ended(state)) job.ended = job.moment() + Seconds(10);
  return job;
}

// One part of what is known of a job. Only the engine knows the name and the timeout.
Record random_part(int number) {
  const std::vector<std::pair<JobState, std::string>> stages = {
      {JobState::kRunning, ""}, {JobState::kRunning, "train"}, {JobState::kFailed, ""}, {JobState::kTimeout, "train"}};
  const auto& [state, name] = stages[below(4)];
  Record part = slurm_job(number, state, name);
  part.gpus = {card(below(2))};
  if (part.gpus[0] == card(0)) part.add_caveat(Caveat::Kind::kUnchecked, "");
  if (part.ended && below(2) == 0) part.usage.joules = 5000;
  return part;
}

TEST(StoredFields, EveryRowOfTheTableComesBack) {
  Record full = slurm_job(7, JobState::kFailed, "");
  std::uint32_t distinct = 0;
  for_each_record_field([&](const auto& field) {
    auto& value = field.of(full);
    using Type = std::remove_reference_t<decltype(value)>;
    ++distinct;
    if constexpr (std::is_same_v<Type, std::string>) {
      value = field.key;
    } else if constexpr (std::is_same_v<Type, std::optional<Time>>) {
      value = Time(Seconds(distinct));
    } else if constexpr (requires { value.has_value(); }) {
      value = static_cast<Type::value_type>(distinct);
    }
  });
  EXPECT_THAT(must(find_all(*store_with({full}), {})), ElementsAre(full));
}

TEST(StoredMerge, AJobStaysIncompleteUntilTheEngineHasGivenItsOutcome) {
  const std::unique_ptr<Store> store = store_with({slurm_job(1, JobState::kRunning, "train")});
  EXPECT_EQ(must(store->add(std::vector{slurm_job(1, JobState::kFailed, "")})).updated, 1);
  EXPECT_EQ(must(find_all(*store, {.name = "train", .states = {JobState::kFailed}})).size(), 1);
  EXPECT_THAT(must(find_all(*store, {.only_incomplete = true})), ElementsAre(slurm_job(1, JobState::kFailed, "")));
  EXPECT_EQ(must(store->add(std::vector{slurm_job(1, JobState::kTimeout, "train")})).updated, 1);
  EXPECT_THAT(must(find_all(*store, {})), ElementsAre(slurm_job(1, JobState::kTimeout, "train")));
  EXPECT_THAT(must(find_all(*store, {.only_incomplete = true})), IsEmpty());
}

TEST(StoredMerge, GivesWhatMergingInMemoryGivesInOneBatchOrSeveral) {
  expect_property([] {
    const std::vector<Record> parts = {random_part(1), random_part(1), random_part(1)};
    Record expected = parts[0];
    const std::unique_ptr<Store> store = store_with({parts[0]});
    for (const Record& part : parts) {
      const bool is_news = merge_record(expected, part);
      RC_ASSERT(must(store->add(std::vector{part})).updated == (is_news ? 1U : 0U));
    }
    RC_ASSERT(must(find_all(*store, {})) == std::vector{expected});
    RC_ASSERT(must(find_all(*store_with(parts), {})) == std::vector{expected});
  });
}

TEST(StoredMerge, TheOverlayReadsAsTheStoreWillOnceTheSpoolIsForwarded) {
  const std::vector<Query> queries = {{},
                                      {.latest = 2},
                                      {.name = "train", .states = {JobState::kFailed}},
                                      {.states = {JobState::kFailed}, .latest = 1},
                                      {.gpu = must(parse_gpu_selector(card(0).uuid))},
                                      {.gpu = must(parse_gpu_selector(card(1).uuid)), .latest = 2}};
  expect_property([&] {
    std::vector<Record> stored;
    std::vector<Record> spooled;
    for (int number = 1; number <= 4; ++number) {
      if (below(4) > 0) stored.push_back(random_part(number));
      // A hook's record never has the engine's outcome.
      if (const Record part = random_part(number); part.outcome.state != JobState::kTimeout) spooled.push_back(part);
    }
    const std::unique_ptr<Store> before = overlay(store_with(stored), store_with(spooled));
    const std::unique_ptr<Store> after = store_with(stored);
    must(after->add(spooled));
    for (const Query& query : queries) RC_ASSERT(must(find_all(*before, query)) == must(find_all(*after, query)));
  });
}

}  // namespace
}  // namespace berth::history
