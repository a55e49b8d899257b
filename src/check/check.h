// Runs every rule.
#pragma once

#include <deque>
#include <vector>

#include "check/catalogue.h"
#include "check/site.h"
#include "model/finding.h"

namespace berth::check {

std::vector<Finding> check_sites(const std::deque<Site>& sites);
std::vector<Chapter> chapters();

}  // namespace berth::check
