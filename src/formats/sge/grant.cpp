#include "formats/sge/grant.h"

#include <cmath>

namespace berth::formats::sge {
namespace {

constexpr std::string_view kUnits = "SLOT JOB HOST";

}  // namespace

std::uint32_t GrantedCount::cards_on_host(std::uint32_t slots, bool is_master_host) const {
  if (per == Per::kJob && !is_master_host) return 0;
  const std::uint64_t times = per == Per::kSlot ? slots : 1;
  // Three slots of 0.333 make one card. What was rounded off can never add up to a card of its own.
  const std::uint64_t slack = thousandths % 1000 == 0 ? 0 : std::min<std::uint64_t>(times, 64);
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(((thousandths * times) + slack) / 1000, UINT16_MAX));
}

std::uint32_t ScopedRequest::cards_on_host(std::uint32_t slots, bool is_master_host) const {
  const auto cards = [&](std::uint32_t thousandths, std::uint32_t times) {
    return times == 0 ? 0 : GrantedCount{.per = per, .thousandths = thousandths}.cards_on_host(times, is_master_host);
  };
  if (global > 0) return cards(global, slots);
  if (!is_master_host) return cards(slave, slots);
  std::uint32_t slaves = job_is_first_task && slots > 0 ? slots - 1 : slots;
  if (ignores_slaves_on_master_host) slaves = 0;
  return cards(master, 1) + cards(slave, slaves);
}

std::string variable_for(const GrantedCount& grant) {
  return fmt::format("{}{}_{}{}{}", kGrantPrefix, words(kUnits).at(static_cast<std::size_t>(grant.per)),
                     grant.thousandths, grant.map.empty() ? "" : "_", grant.map);
}

std::optional<GrantedCount> grant_in_name(std::string_view variable) {
  if (!variable.starts_with(kGrantPrefix)) return std::nullopt;
  const auto [unit, rest] = cut(variable.substr(kGrantPrefix.size()), '_');
  const std::vector<std::string_view> units = words(kUnits);
  const auto per = std::ranges::find(units, unit);
  const auto amount = to_number<std::uint32_t>(cut(rest, '_').first);
  if (per == units.end() || !amount) return std::nullopt;
  return GrantedCount{
      .per = static_cast<Per>(per - units.begin()), .thousandths = *amount, .map = std::string(cut(rest, '_').second)};
}

std::optional<std::uint32_t> thousandths_in(std::string_view amount) {
  const std::optional<double> number = take_decimal(amount);
  if (!number || *number > UINT16_MAX || (!amount.empty() && !amount.starts_with('('))) return std::nullopt;
  return static_cast<std::uint32_t>(std::floor((*number * 1000) + 1e-6));
}

}  // namespace berth::formats::sge
