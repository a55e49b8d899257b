// Replays workloads through the real scheduler in simulated time. docs/performance.md has the results.
#include <cstdio>

#include "workloads.h"

namespace berth::replay {
namespace {

Result<> run(Strings arguments) {
  if (arguments.empty()) {
    compare_on_made_up_workloads();
    return {};
  }
  if (arguments.size() > 1 && arguments[0] == "--compare")
    return compare_on_traces({arguments.begin() + 1, arguments.end()});
  const bool is_preemptible = std::erase(arguments, "--preemptible") > 0;
  if (arguments.size() == 2 && arguments[0] == "--trace")
    return print_stretches(arguments[1], is_preemptible ? Order::kAllPreemptible : Order::kBerths);
  return bad_input("usage: replay [--trace FILE [--preemptible] | --compare FILE...]");
}

}  // namespace
}  // namespace berth::replay

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const berth::Result<> done = berth::replay::run({arguments + 1, arguments + count});
  if (!done) fmt::print(stderr, "replay: {}\n", done.error().message);
  return done ? 0 : 2;
}
