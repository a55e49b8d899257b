// Seeded, so that a failure repeats.
#include <rapidcheck.h>

#include "formats/job_script.h"
#include "queue/protocol.h"
#include "sched/scheduler.h"
#include "support.h"

namespace berth {
namespace {

template <class Property>
void expect_property(const Property& property) {
  const rc::detail::TestResult result = rc::detail::checkTestable(property, rc::detail::TestMetadata(),
                                                                  rc::detail::TestParams{.seed = 1, .maxSuccess = 300});
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << rc::toString(result);
}

std::uint32_t below(std::uint32_t limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0U, limit)); }

TEST(Property, NothingIsBookedTwiceAndNoJobOvertakesItsLike) {
  expect_property([] {
    const sched::Node node{.cards = {card(0), card(1), card(2, "T4"), card(3), card(4, "T4")}, .cpus = 6, .memory = 8};
    sched::Free free{.cpus = below(7), .memory = below(9)};
    while (free.cards.size() < node.cards.size()) free.cards.push_back(below(4) > 0);
    sched::Scheduler scheduler;
    std::vector<Resources> jobs(below(12));
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      jobs[i] = {.gpus = below(3), .gpu_type = below(3) == 0 ? "t4" : "", .cpus = below(2), .memory = below(2)};
      scheduler.set_ready(static_cast<JobNumber>(i), jobs[i], 1 + below(2));
    }
    std::set<std::size_t> started;
    for (const sched::Start& start : scheduler.pass(node, free)) {
      const auto number = static_cast<std::size_t>(start.job);
      const Resources& job = jobs.at(number);
      RC_ASSERT(start.cards.size() == job.gpus && job.counted_cpus() <= free.cpus && job.memory <= free.memory);
      free.cpus -= job.counted_cpus();
      free.memory -= job.memory;
      for (const std::size_t position : start.cards) {
        RC_ASSERT(free.cards.at(position) && sched::suits(node.cards.at(position), job));
        free.cards.at(position) = false;
      }
      for (std::size_t earlier = 0; earlier < number; ++earlier)
        RC_ASSERT(jobs[earlier] != job || started.contains(earlier));
      started.insert(number);
    }
  });
}

TEST(Property, AnySetOfIndicesSurvivesBeingWrittenAsRanges) {
  expect_property([] {
    Indices indices = {below(40), UINT32_MAX - below(2)};
    for (std::uint32_t left = below(30); left > 0; --left) indices.insert(below(40));
    RC_ASSERT(expand(must(parse_array(to_string(compress(indices)))).ranges) == indices);
  });
}

TEST(Property, ADamagedCallIsRefusedOrDecodesToSomethingStable) {
  expect_property([] {
    std::string bytes = encode(queue::Call{
        .body = queue::Submit{.request = {.array = Array{.ranges = {{}}}, .name = "n"}, .work = {.argv = {"a", "b"}}}});
    for (std::uint32_t left = below(4); left > 0; --left)
      bytes.at(below(static_cast<std::uint32_t>(bytes.size()))) = static_cast<char>(below(256));
    if (const std::optional<queue::Call> call = decode<queue::Call>(bytes)) {
      RC_ASSERT(encode(decode<queue::Call>(encode(*call)).value_or(queue::Call())) == encode(*call));
    }
  });
}

TEST(Property, AnyNameSurvivesADirectiveWhenEscaped) {
  expect_property([] {
    constexpr std::string_view kAlphabet = "a #'\"\\$=-";
    std::string name = "n";
    std::string text = "#!/bin/sh\n#SBATCH --job-name=n";
    for (std::uint32_t left = below(10); left > 0; --left) {
      name += kAlphabet.at(below(kAlphabet.size()));
      text += {'\\', name.back()};
    }
    text += " # a comment\n";
    RC_ASSERT(must(formats::read_job_script(text, "")).directives.at(0).option.value == name);
  });
}

}  // namespace
}  // namespace berth
