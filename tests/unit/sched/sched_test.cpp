#include "sched/scheduler.h"
#include "support.h"

namespace berth::sched {
namespace {

Node mixed_node() {
  return {.cards = {card(0), card(1), card(2, "Tesla T4", 15360 * kMiB), card(3, "NVIDIA H100", 81559 * kMiB)},
          .cpus = 2,
          .memory = 64 * kGiB};
}

// "1:0,1 2:" for job 1 on cards 0 and 1, and job 2 on none. Jobs are numbered from 1.
std::string plan(const std::vector<Resources>& jobs, const std::vector<bool>& free_cards,
                 const Node& node = mixed_node()) {
  Scheduler scheduler(Policy().half_life, Policy().patience);
  JobNumber number = 0;
  for (const Resources& job : jobs) scheduler.set_ready({.job = ++number, .resources = job}, 1, Time());
  Situation situation{.node = node};
  for (std::size_t i = 0; i < free_cards.size(); ++i) {
    if (!free_cards[i]) situation.away.push_back(i);
  }
  Strings starts;
  for (const Start& start : starts_among(scheduler.pass(situation))) {
    Strings cards;
    for (const std::size_t position : start.cards) cards.push_back(std::to_string(position));
    starts.push_back(fmt::format("{}:{}", start.job.job, join(cards, ",")));
  }
  return join(starts, " ");
}

TEST(Booking, FollowsACardByItsUuidAndIntoItsInstances) {
  const Grant grant = grant_for({.gpus = 2, .gpu_share = kGiB}, {card(0), card(1)});
  Gpu instance = card(5);
  instance.parent = card(1).uuid;
  const Booking booking = booking_of(grant, {.cards = {card(2), instance, card(1)}});
  ASSERT_EQ(booking.cards.size(), 2);
  EXPECT_EQ(booking.cards[0].position, 1);
  EXPECT_EQ(booking.cards[1].position, 2);
  EXPECT_EQ(booking.cards[1].share, kGiB);
  EXPECT_EQ(booking.gpus, 2) << "the card that has gone still counts for its owner's limit";
}

TEST(Scheduler, StopsOnlyThePreemptibleTasksThatTheReservedJobNeeds) {
  const Node node{.cards = {card(0), card(1), card(2), card(3)}, .cpus = 2};
  // Task 7_N holds card N, and started at second N. All but 7_0 are preemptible.
  Situation situation{.node = node, .now = Time(Seconds(10))};
  for (std::uint32_t i = 0; i < 4; ++i) {
    situation.running.push_back({.id = {.number = 7, .task = i},
                                 .booking = booking_for({.gpus = 1}, {i}, node),
                                 .started = Time(Seconds(i)),
                                 .is_preemptible = i > 0});
  }
  const auto stopped_for = [&](std::uint32_t gpus) {
    Scheduler scheduler(Policy().half_life, Policy().patience);
    scheduler.set_ready({.job = 8, .resources = {.gpus = gpus}}, 1, situation.now);
    Strings tasks;
    for (const Action& action : scheduler.pass(situation)) tasks.push_back(to_string(std::get<Stop>(action).task));
    return tasks;
  };
  EXPECT_THAT(stopped_for(1), ElementsAre("7_3"));
  EXPECT_THAT(stopped_for(2), ElementsAre("7_2", "7_3"));
  EXPECT_THAT(stopped_for(4), IsEmpty()) << "stopping three would not be enough";
}

TEST(Fit, ARefusalSaysWhatThereIs) {
  EXPECT_EQ(
      complaint(fits({.gpus = 3, .gpu_type = "a100"}, mixed_node(), "this machine")),
      "the request for 3 GPUs of type 'a100' can never run: this machine has 4 GPUs: 2 x NVIDIA A100-SXM4-40GB (40G), "
      "1 x Tesla T4 (15G), 1 x NVIDIA H100 (79.6G) / the most that can run is --gpus 2");
  EXPECT_THAT(complaint(fits({.cpus = 3}, mixed_node(), "it")), HasSubstr("it has 2 CPUs"));
  EXPECT_THAT(complaint(fits({.memory = 65 * kGiB}, mixed_node(), "it")), HasSubstr("it has 64G"));
}

TEST(Fit, ACardIsAsLargeAsItIsSoldAndAnUnknownSizeIsNotEnough) {
  Node node = mixed_node();
  EXPECT_TRUE(fits({.gpus = 1, .gpu_memory = 80 * kGiB}, node, ""));
  EXPECT_FALSE(fits({.gpus = 2, .gpu_memory = 41 * kGiB}, node, ""));
  node.cards[3].memory.reset();
  EXPECT_THAT(complaint(fits({.gpus = 1, .gpu_memory = 41 * kGiB}, node, "")), HasSubstr("unknown"));
}

TEST(Scheduler, OneUsersJobsWithoutLimitsGoInOrderWhereTheyCompete) {
  const std::vector<bool> all(4, true);
  const std::vector<bool> first_busy = {false, true, true, true};
  const Resources one{.gpus = 1};
  EXPECT_EQ(plan({one, one, one, one, one}, all), "1:2 2:0 3:1 4:3")
      << "GPU jobs count no CPU, and take the smallest card";
  EXPECT_EQ(plan({{}, {}, {}}, all), "1: 2:") << "other jobs count one";
  EXPECT_EQ(plan({{.gpus = 4}, one}, first_busy), "") << "a wide job is not overtaken";
  EXPECT_EQ(plan({{.gpus = 4}, {}}, first_busy), "2:") << "except by one that needs no GPU";
  EXPECT_EQ(plan({{.gpus = 4, .cpus = 2}, {}}, first_busy), "") << "unless it needs the CPUs";
  EXPECT_EQ(plan({{.gpus = 2, .gpu_type = "a100"}, one}, first_busy), "2:2") << "other types are free to use";
  EXPECT_EQ(plan({{.memory = 40 * kGiB}, {.gpus = 1, .memory = 40 * kGiB}}, all), "1:") << "memory counts";
}

TEST(Scheduler, UsersTakeTurnsByPriorityAndThenByUseForTheirShare) {
  const auto users_served = [](const UserPolicy& second, double hours_used_by_first) {
    const Node node = mixed_node();
    const Time now(std::chrono::days(1));
    Scheduler scheduler(Policy().half_life, Policy().patience);
    scheduler.set_policy(2, second);
    scheduler.usage().charge(1, hours_used_by_first, now - std::chrono::hours(1), now);
    for (const UserId user : {1U, 2U})
      scheduler.set_ready({.job = user, .user = user, .resources = {.gpus = 1}}, 10, now);
    std::string order;
    for (const Start& start : starts_among(scheduler.pass({.node = node, .now = now})))
      order += std::to_string(start.job.user);
    return order;
  };
  EXPECT_EQ(users_served({}, 0), "1212");
  EXPECT_EQ(users_served({}, 1.5), "2212");
  EXPECT_EQ(users_served({.share = 3}, 0), "1222");
  EXPECT_EQ(users_served({.priority = -1}, 100), "1111");
  EXPECT_EQ(users_served({.priority = 1, .max_gpus = 3}, 0), "2221");
}

TEST(Usage, HalvesInItsHalfLifeAndSurvivesAsText) {
  Usage usage(Seconds(1000));
  usage.charge(7, 2, Time(), Time(Seconds(1)));
  Usage copy(Seconds(1000));
  copy.read(usage.to_text());
  EXPECT_NEAR(copy.of(7, Time(Seconds(1001))), 1, 0.01);
  EXPECT_NEAR(copy.of(7, Time(Seconds(-5000))), 2, 0.01) << "a clock that was set back adds nothing";
}

TEST(Scheduler, AJobWhoseCardsHaveGoneHoldsNobodyUp) {
  Node node = mixed_node();
  node.cards[0].health = GpuHealth::kLost;
  EXPECT_EQ(plan({{.gpus = 4}, {.gpus = 1}}, {true, true, true, true}, node), "2:2");
}

}  // namespace
}  // namespace berth::sched
