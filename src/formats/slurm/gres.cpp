#include "formats/slurm/gres.h"

#include <algorithm>

namespace berth::formats::slurm {
namespace {

std::string without_remarks(std::string_view text) {
  std::string kept;
  bool in_remark = false;
  for (const char c : text) {
    if (!in_remark && c != '(') kept += c;
    in_remark = c == '(' || (in_remark && c != ')');
  }
  return kept;
}

Result<Gres> parse_item(std::string_view text) {
  if (text.starts_with("gres:") || text.starts_with("gres/")) text.remove_prefix(5);
  std::vector<std::string_view> fields = split(text, ':');
  std::erase(fields, "no_consume");
  const auto refuse = [text] { return bad_input("{} is not NAME[:TYPE][:COUNT]", quote(text)); };
  if (fields.empty() || fields.size() > 3 || std::ranges::count(fields, "") > 0) return refuse();
  if (is_digits(fields[0]) || contains_any(text, "= ; *")) return refuse();
  Gres gres{.name = std::string(fields[0])};
  if (fields.size() == 1) return gres;
  const std::optional<std::uint64_t> count = parse_gres_count(fields.back());
  const bool looks_like_number = fields.back().find_first_not_of("-.0123456789") == std::string_view::npos;
  if (!count && is_digits(fields.back())) return bad_input("{} is too large", quote(fields.back()));
  if (!count && (fields.size() == 3 || looks_like_number))
    return bad_input("{} is not a whole number, and the count comes last", quote(fields.back()));
  if (!count || fields.size() == 3) gres.type = fields[1];
  gres.count = count.value_or(1);
  return gres;
}

}  // namespace

std::optional<std::uint64_t> parse_gres_count(std::string_view text) {
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 56U;
  const std::string_view digits = leading_digits(text);
  const std::string unit = lower(text.substr(digits.size()));
  const std::size_t power = unit.empty() ? 0 : std::string_view("kmgtp").find(unit[0]) + 1;
  const auto count = to_number<std::uint64_t>(digits);
  if (!unit.empty() && (power == 0 || (unit.size() > 1 && !is_among(unit.substr(1), "b ib")))) return std::nullopt;
  if (!count || *count > kLargest >> (10 * power)) return std::nullopt;
  return *count << (10 * power);
}

Result<std::vector<Gres>> parse_gres(std::string_view text) {
  std::vector<Gres> list;
  if (lower(text) == "none") return list;
  const std::string plain = without_remarks(text);
  for (const std::string_view item : split(plain, ',')) {
    if (!item.empty() || list.empty()) list.push_back(TRY(parse_item(item)));
  }
  return list;
}

std::string format_gres(const std::vector<Gres>& list) {
  Strings items;
  for (const Gres& gres : list)
    items.push_back(fmt::format("{}{}{}:{}", gres.name, gres.type.empty() ? "" : ":", gres.type, gres.count));
  return join(items, ",");
}

bool is_mig_type(std::string_view type) {
  const std::size_t at = type.find("g.");
  return at != std::string_view::npos && at > 0 && is_digits(type.substr(at - 1, 1)) && contains(type.substr(at), "gb");
}

}  // namespace berth::formats::slurm
