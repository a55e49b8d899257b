#include "queue/daemon/sliced_calls.h"

#include "sys/waiting.h"

namespace berth::queue {

std::optional<Reply> SlicedCalls::begin(const Caller& caller, SlicedCall call) {
  // Each can hold a list of 100,000 ids.
  constexpr std::size_t kMostForOneUser = 64;
  if (const auto own = by_user_.find(caller.uid()); own != by_user_.end() && own->second.size() >= kMostForOneUser)
    return Refusal{fail("{} of your commands are still at work on large jobs", kMostForOneUser)
                       .help("try again when they have ended")
                       .error()};
  std::optional<Reply> reply = call();
  if (!reply) by_user_[caller.uid()].push_back({.session = caller.session, .call = std::move(call)});
  return reply;
}

std::vector<SlicedCalls::Finished> SlicedCalls::go_on() {
  constexpr Millis kMoment{5};
  std::vector<Finished> finished;
  for (auto& [user, calls] : by_user_) {
    if (allowance_.delay_for(user) > Millis(0)) continue;
    const sys::Instant began = sys::steady_now();
    for (auto next = calls.begin(); next != calls.end() && sys::steady_now() - began < kMoment;) {
      const auto each = next++;
      if (std::optional<Reply> reply = each->call()) {
        finished.push_back({.session = each->session, .reply = *std::move(reply)});
        calls.erase(each);
      }
    }
    allowance_.charge(user, began);
  }
  std::erase_if(by_user_, [](const auto& entry) { return entry.second.empty(); });
  return finished;
}

std::vector<SessionId> SlicedCalls::abandon() {
  std::vector<SessionId> sessions;
  for (const auto& [user, calls] : std::exchange(by_user_, {})) {
    for (const Unfinished& each : calls) sessions.push_back(each.session);
  }
  return sessions;
}

Deadlines SlicedCalls::deadlines() const {
  Deadlines deadlines;
  for (const auto& [user, calls] : by_user_) deadlines.push_back(sys::deadline_in(allowance_.delay_for(user)));
  return deadlines;
}

}  // namespace berth::queue
