// Properties are checked with RapidCheck, from a fixed seed, so that a failure can be repeated.
#pragma once

#include <cstdint>

#include <gmock/gmock.h>
#include <rapidcheck.h>

namespace berth {

template <class Property>
void expect_property(const Property& property) {
  const rc::detail::TestResult result = rc::detail::checkTestable(property, rc::detail::TestMetadata(),
                                                                  rc::detail::TestParams{.seed = 1, .maxSuccess = 300});
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << rc::toString(result);
}

inline std::uint32_t below(std::uint32_t limit) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0U, limit));
}

}  // namespace berth
