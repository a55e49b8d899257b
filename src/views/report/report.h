#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "model/fault.h"
#include "model/gpu.h"
#include "model/record.h"
#include "model/suspect.h"

namespace berth::views {

// One HTML file that needs nothing else. Its data is JSON in a script element, and page.js shows that only as text.
class Report {
 public:
  // In the order of time. One that had no card is left out.
  void add(const Record& record, Time now);

  std::string render(const std::vector<Fault>& faults, const Suspects& suspects, const std::string& scope, Time now) &&;

 private:
  std::size_t text_number(const std::string& text);
  std::size_t lane_of(const Gpu& card);

  // Names, users and states repeat, so jobs hold only their numbers.
  std::unordered_map<std::string, std::size_t> numbers_;
  Strings texts_;
  std::map<std::string, std::size_t> lanes_;
  std::vector<Gpu> cards_;
  Strings jobs_;
};

}  // namespace berth::views
