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
                 const Node& node = mixed_node(), Seconds waited = Seconds(0)) {
  Scheduler scheduler({});
  JobNumber number = 0;
  for (const Resources& job : jobs) scheduler.set_ready({.job = ++number, .resources = job}, 1, Time());
  Situation situation{.node = node, .now = Time(waited)};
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
  EXPECT_DOUBLE_EQ(booking.gpus, 2.0 / 40) << "the card that has gone still counts for its owner's limit";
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

TEST(Scheduler, JobsThatFitPassOneWhoseStartIsUnknown) {
  const std::vector<bool> all(4, true);
  const Resources one{.gpus = 1};
  EXPECT_EQ(plan({one, one, one, one, one}, all), "1:2 2:0 3:1 4:3")
      << "GPU jobs count no CPU, and take the smallest card";
  EXPECT_EQ(plan({{}, {}, {}}, all), "1: 2:") << "other jobs count one";
  EXPECT_EQ(plan({{.gpus = 4}, one}, {false, true, true, true}), "2:2");
  EXPECT_EQ(plan({{.memory = 40 * kGiB}, {.gpus = 1, .memory = 40 * kGiB}}, all), "1:") << "memory counts";
}

TEST(Scheduler, AfterTheLastPatienceNothingPassesAJobWhereItCompetes) {
  const auto at_last = [](const std::vector<Resources>& jobs) {
    return plan(jobs, {false, true, true, true}, mixed_node(), Scheduler({}).last_patience());
  };
  EXPECT_EQ(at_last({{.gpus = 4}, {.gpus = 1}}), "");
  EXPECT_EQ(at_last({{.gpus = 4}, {}}), "2:") << "it needs no GPU";
  EXPECT_EQ(at_last({{.gpus = 4, .cpus = 2}, {}}), "") << "it needs the CPUs";
  EXPECT_EQ(at_last({{.gpus = 2, .gpu_type = "a100"}, {.gpus = 1}}), "2:2") << "other types are free to use";
}

TEST(Scheduler, CardsAreKeptIdleOnceTheJobInTheWayIsLikelyToEndSoon) {
  const Node node = mixed_node();
  const auto is_passed_after = [&](Seconds waited) {
    Scheduler scheduler({});
    scheduler.lengths().add({7, 1}, Time(), std::chrono::minutes(10));
    const Time now(waited);
    scheduler.set_ready({.job = 1, .resources = {.gpus = 4}}, 1, Time());
    scheduler.set_ready({.job = 2, .resources = {.gpus = 1}}, 1, now);
    const Running in_the_way{.user = 7, .booking = booking_for({.gpus = 1}, {0}, node), .started = now};
    return !scheduler.pass({.node = node, .running = {in_the_way}, .now = now}).empty();
  };
  EXPECT_TRUE(is_passed_after(std::chrono::minutes(479)));
  EXPECT_FALSE(is_passed_after(std::chrono::minutes(480)));
}

TEST(Scheduler, OfUsersWhoAreLevelTheOneWhoseJobsAreShortGoesFirst) {
  const Node node{.cards = {card(0)}, .cpus = 2};
  Scheduler scheduler({});
  scheduler.lengths().add({1, 1}, Time(), std::chrono::hours(30));
  scheduler.lengths().add({2, 1}, Time(), std::chrono::minutes(5));
  for (const UserId user : {1U, 2U}) scheduler.set_ready({.job = user, .user = user, .resources = {.gpus = 1}}, 1, {});
  EXPECT_EQ(starts_among(scheduler.pass({.node = node})).at(0).job.user, 2);
}

TEST(Scheduler, AShareCountsAsItsPartOfItsOwnersLimit) {
  const Node node{.cards = {card(0), card(1)}, .cpus = 2};
  Scheduler scheduler({});
  scheduler.set_policy(0, {.max_gpus = 1});
  scheduler.set_ready({.job = 1, .resources = {.gpus = 1, .gpu_share = 4 * kGiB}}, 30, Time());
  EXPECT_EQ(scheduler.pass({.node = node}).size(), 10);
}

TEST(Scheduler, NoJobStartsWhoseLimitRunsIntoAReservationOfOthers) {
  using std::chrono::hours;
  const Node node{.cards = {card(0)}, .cpus = 2};
  const auto starts = [&](Waiting job, hours ahead, std::optional<UserId> owner = std::nullopt) {
    job.resources.gpus = 1;
    Scheduler scheduler({});
    scheduler.set_ready(job, 1, Time());
    const Window window{.id = 1, .from = Time(ahead), .until = Time(ahead + hours(2)), .user = owner, .cards = {0}};
    return !scheduler.pass({.node = node, .windows = {window}, .notice = Seconds(60)}).empty();
  };
  EXPECT_TRUE(starts({.span = hours(3)}, hours(3)));
  EXPECT_FALSE(starts({.span = hours(3) + Seconds(1)}, hours(3)));
  EXPECT_TRUE(starts({}, hours(24))) << "a job without a limit is held back only for the last day";
  EXPECT_FALSE(starts({}, hours(23)));
  EXPECT_TRUE(starts({}, hours(-2))) << "it is over";
  EXPECT_TRUE(starts({.user = 5}, hours(0), 5)) << "it is the job's owner's";
  EXPECT_FALSE(starts({.user = 6}, hours(0), 5));
  EXPECT_TRUE(starts({.preemptible = Preemptible::kAlways}, hours(1)));
  EXPECT_TRUE(starts({.preemptible = Preemptible::kAlways}, hours(0), 5));
  EXPECT_FALSE(starts({.preemptible = Preemptible::kAlways}, hours(0))) << "nothing runs during maintenance";
}

TEST(Lengths, GuessesFromTheLastFiveAndSurvivesAsText) {
  Lengths lengths;
  for (const int seconds : {9000, 10, 20, 30, 40, 50}) lengths.add({7, 2}, Time(), Seconds(seconds));
  Lengths copy;
  copy.read(lengths.to_text());
  EXPECT_EQ(copy.guess({7, 2}), Seconds(30));
  EXPECT_EQ(copy.guess({7, 1}), std::nullopt);
}

TEST(Scheduler, UsersTakeTurnsByPriorityAndThenByUseForTheirShare) {
  const auto users_served = [](const UserPolicy& second, double hours_used_by_first) {
    const Node node = mixed_node();
    const Time now(std::chrono::days(1));
    Scheduler scheduler({});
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
