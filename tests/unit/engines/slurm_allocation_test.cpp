#include "engines/slurm/allocation.h"
#include "model/record_join.h"
#include "support.h"

namespace berth::engines::slurm {
namespace {

// Four cards, whose minors are 7 to 4. Slurm has the first `count` of them, in that order.
NodeFacts node_with_cards(std::uint32_t count, bool has_several_types) {
  NodeFacts facts{
      .cards = {card(0), card(1), card(2), card(3)}, .confines = true, .has_several_types = has_several_types};
  for (std::uint32_t index = 0; index < count; ++index) {
    facts.indexed.cards.push_back(card(index));
    facts.indexed.cards.back().slurm_index = index;
    facts.indexed.minors.insert(7 - index);
  }
  return facts;
}

CardAccess access_to_minors(const std::set<std::uint32_t>& open) {
  CardAccess access{.is_filtered = true, .open = open, .denied = {4, 5, 6, 7}};
  for (const std::uint32_t minor : open) access.denied.erase(minor);
  return access;
}

// An unknown card counts as 0.
std::vector<std::uint32_t> recorded_minors(const Record& record) {
  std::vector<std::uint32_t> minors;
  minors.reserve(record.gpus.size());
  for (const Gpu& gpu : record.gpus) minors.push_back(gpu.minor.value_or(0));
  return minors;
}

TEST(SlurmAllocation, GoesByTheCgroupOnlyAsFarAsThatIsCertain) {
  struct Row {
    const char* when;
    std::uint32_t slurms_cards;
    bool has_several_types;
    const char* job_gpus;
    std::set<std::uint32_t> open;
    std::vector<std::uint32_t> recorded;
    const char* isolation;
    const char* note;
  };
  const std::vector<Row> rows = {
      {"they agree", 4, false, "1", {6}, {6}, "cgroup", ""},
      {"it has one type of several", 4, true, "1", {6}, {6}, "cgroup", ""},
      {"it has a second type", 4, true, "3", {7, 4}, {7, 4}, "cgroup", "left out GPU-0000ab00"},
      {"Slurm does not have the other card", 3, true, "1", {6, 4}, {6}, "none", "could also open GPU-0000ab03"},
      {"no second type explains the other card", 4, false, "1", {6, 4}, {6}, "none", "could also open"},
      {"the index leads to a denied card", 4, false, "1", {5}, {5}, "cgroup", "which its cgroup denies"},
      {"two cards could be the right one", 4, false, "1", {5, 4}, {0}, "", "a card is unknown"},
      {"it can open nothing", 4, false, "1", {}, {0}, "", "a card is unknown"},
      {"the configuration has no such indices", 0, false, "0,1", {5, 4}, {5, 4}, "cgroup", ""},
      {"it is not known which cards Slurm has", 0, true, "0", {5, 4}, {0}, "", "it may have more cards"},
  };
  for (const auto& row : rows) {
    SCOPED_TRACE(row.when);
    const NodeFacts facts = node_with_cards(row.slurms_cards, row.has_several_types);
    Record record{.engine = "slurm", .host = "box"};
    take_prolog_variables(record, row.job_gpus, "", facts);
    EXPECT_TRUE(record.is_unchecked() && record.isolation.empty());
    take_card_access(record, access_to_minors(row.open), facts);
    EXPECT_EQ(recorded_minors(record), row.recorded);
    EXPECT_EQ(record.isolation, row.isolation);
    EXPECT_THAT(record.note, HasSubstr(row.note));
    EXPECT_EQ(record.note.empty(), *row.note == '\0') << record.note;
  }
}

TEST(SlurmAllocation, NamesTheCardThatCudaTakesOnlyWhereJobsAreToldIndices) {
  NodeFacts facts = node_with_cards(4, false);
  facts.confines = false;
  for (const bool tells_indices : {true, false}) {
    facts.tells_jobs_indices = tells_indices;
    Record record{.engine = "slurm", .host = "box"};
    facts.indexed.cards[0] = {.slurm_index = 0};
    take_prolog_variables(record, "0", card(2).uuid, facts);
    EXPECT_THAT(recorded_minors(record), ElementsAre(5));
    EXPECT_EQ(contains(record.note, "CUDA_VISIBLE_DEVICES=0 disagrees"), tells_indices) << record.note;
  }
}

TEST(SlurmAllocation, IsConfinedAsAWholeOnlyIfItIsOnEachNode) {
  const auto joined = [](const char* first, const char* second) {
    Record one{.engine = "slurm", .job = "1", .host = "n1", .isolation = first, .gpus = {card(0)}};
    Record other{.engine = "slurm", .job = "1", .host = "n2", .isolation = second, .gpus = {card(1)}};
    return join_nodes({std::move(one), std::move(other)}).at(0).isolation;
  };
  EXPECT_EQ(joined("cgroup", "cgroup"), "cgroup");
  EXPECT_EQ(joined("cgroup", "none"), "none");
  EXPECT_EQ(joined("cgroup", ""), "");
  EXPECT_EQ(joined("", "cgroup"), "");
  EXPECT_EQ(joined("", "none"), "none");
}

}  // namespace
}  // namespace berth::engines::slurm
