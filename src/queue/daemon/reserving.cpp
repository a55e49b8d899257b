#include "queue/daemon/reserving.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "sched/placement.h"
#include "sys/users.h"

namespace berth::queue {
namespace {

// The scheduler looks at each of them for each job that it considers.
constexpr std::size_t kMostReservations = 100;

Result<> may_reserve(State& state, const Caller& caller) {
  if (caller.uid() == ::geteuid()) return {};
  return fail("permission denied: only {} may reserve this queue's cards", state.name_of(::geteuid()));
}

// The cards that the request could mean. Maintenance can be for cards that are out of service.
Result<sched::Candidates> cards_meant_by(const ReservationRequest& request, const sched::Node& node) {
  for (const std::string& uuid : request.uuids) {
    if (uuid.empty() || std::ranges::count(node.cards, uuid, &Gpu::uuid) == 0)
      return fail("this queue knows no card by the UUID {}", quote(uuid));
  }
  if (request.gpus && request.uuids.empty())
    return sched::candidates_for({.gpus = *request.gpus, .gpu_type = request.gpu_type}, node);
  sched::Candidates meant;
  for (std::size_t position = 0; position < node.cards.size(); ++position) {
    const Gpu& card = node.cards[position];
    const bool is_whole = !card.uuid.empty() && card.health != GpuHealth::kSplit;
    if (request.uuids.empty() ? is_whole && is_of_type(card.model, request.gpu_type)
                              : std::ranges::count(request.uuids, card.uuid) > 0)
      meant.push_back(position);
  }
  return meant;
}

// Of several sets that would do, it takes one that running jobs will have left by then, and then the best connected.
sched::Candidates choose_cards(std::uint32_t count, const sched::Candidates& among, const AdvanceReservation& wanted,
                               sched::Situation situation) {
  std::erase_if(situation.running, [&](const sched::Running& task) { return task.user == wanted.uid; });
  const sched::Room then = situation.room_at(wanted.from);
  if (auto cards = sched::place({.gpus = count}, among, then, situation.node)) return *std::move(cards);
  std::vector<Time> free_at(situation.node.cards.size());
  for (const sched::Running& task : situation.running) {
    for (const sched::Booking::Card& card : task.booking.cards)
      free_at[card.position] = std::max(free_at[card.position], task.ends_by.value_or(Time::max()));
  }
  sched::Candidates cards = among;
  std::ranges::stable_sort(cards, {}, [&](std::size_t card) { return free_at[card]; });
  cards.resize(count);
  std::ranges::sort(cards);
  return cards;
}

Result<std::vector<Gpu>> cards_for(State& state, const ReservationRequest& request, const AdvanceReservation& wanted) {
  const sched::Node& node = state.cards.node();
  sched::Candidates cards = TRY(cards_meant_by(request, node));
  const std::size_t count = request.uuids.empty() ? request.gpus.value_or(cards.size()) : cards.size();
  if (cards.empty() || cards.size() < count)
    return fail("there are too few such cards to reserve: this machine has {}", sched::describe_cards(node.cards));
  for (const AdvanceReservation& other : state.ledger.calendar().current(state.clock.now())) {
    if (other.until <= wanted.from || wanted.until <= other.from) continue;
    std::erase_if(cards, [&](std::size_t card) { return other.has(node.cards[card]); });
    if (cards.size() < count)
      return fail("too few cards are left for that time, since {} already {}",
                  count_of(other.cards.size(), "card") + (other.cards.size() == 1 ? " is" : " are"),
                  describe(other, Time()))
          .help(fmt::format("`berth reserve --cancel {}` frees those", other.id));
  }
  if (count < cards.size())
    cards = choose_cards(static_cast<std::uint32_t>(count), cards, wanted,
                         state.dispatcher.situation().for_ordinary_jobs());
  std::vector<Gpu> chosen;
  for (const std::size_t card : cards) chosen.push_back(node.cards[card]);
  return chosen;
}

// A reservation stops no ordinary job, so the administrator must know which are in its way.
Strings jobs_in_the_way(const State& state, const AdvanceReservation& reservation) {
  constexpr std::size_t kMostNamed = 20;
  Strings notices;
  for (const auto& [id, task] : state.ledger.running()) {
    const Job& job = state.ledger.job_of(id);
    const bool is_on_them =
        std::ranges::any_of(task.grant.gpus(), [&](const Gpu& card) { return reservation.has(card); });
    if (!is_on_them || task.grant.is_lent || job.uid == reservation.uid || notices.size() == kMostNamed) continue;
    if (task.time_limit && task.started + *task.time_limit <= reservation.from) continue;
    notices.push_back(fmt::format(
        "job {} of {} is on those cards and {}; it is not stopped", to_string(id), job.user,
        task.time_limit ? "may run until " + format_local(task.started + *task.time_limit) : "has no time limit"));
  }
  return notices;
}

}  // namespace

Result<Reservations> reserve(State& state, const Caller& caller, const Reserve& call) {
  TRY(may_reserve(state, caller));
  const Time now = state.clock.now();
  Calendar& calendar = state.ledger.calendar();
  const std::vector<AdvanceReservation> others = calendar.current(now);
  if (const auto same = std::ranges::find(others, call.token, &AdvanceReservation::token); same != others.end())
    return Reservations{.all = {*same}};
  if (others.size() >= kMostReservations)
    return fail("there are {} reservations already, which is the most", others.size());

  const ReservationRequest& request = call.request;
  AdvanceReservation wanted{.from = request.from,
                            .until = request.from + request.length,
                            .user = request.user,
                            .reason = request.reason,
                            .token = call.token};
  if (wanted.until <= now) return bad_input("that time is over: it ended at {}", format_local(wanted.until));
  if (!request.user.empty()) {
    wanted.uid = sys::uid_of(request.user);
    if (!wanted.uid) wanted.uid = to_number<std::uint32_t>(request.user);
    if (!wanted.uid) return fail("this host has no user {}", quote(request.user));
    wanted.user = state.name_of(*wanted.uid);
  }
  wanted.cards = TRY(cards_for(state, request, wanted));
  const AdvanceReservation& made = calendar.add(std::move(wanted), now);
  calendar.save(state.store);
  return Reservations{.all = {made}, .notices = jobs_in_the_way(state, made)};
}

Result<Reservations> cancel_reservation(State& state, const Caller& caller, const CancelReservation& call) {
  TRY(may_reserve(state, caller));
  Calendar& calendar = state.ledger.calendar();
  if (call.id == 0 || call.id > calendar.last_id())
    return fail("there is no reservation {}", call.id).help("`berth reserve --list` shows them");
  const AdvanceReservation* const found = calendar.find(call.id);
  if (found == nullptr || found->until <= state.clock.now())
    return Reservations{.notices = {fmt::format("reservation {} had already ended or been cancelled", call.id)}};
  Reservations cancelled{.all = {*found}};
  calendar.remove(call.id);
  calendar.save(state.store);
  return cancelled;
}

Result<Reservations> report(State& state, const Caller& /*caller*/, const ListReservations& /*call*/) {
  return Reservations{.all = state.ledger.calendar().current(state.clock.now())};
}

}  // namespace berth::queue
