#include "formats/sge/cell.h"

#include <array>
#include <set>
#include <span>

namespace berth::formats::sge {
namespace {

std::optional<Entry> read_complex(const Excerpt& line) {
  constexpr std::array<std::string_view, 7> kColumns = {"name",        "shortcut",   "type",   "relop",
                                                        "requestable", "consumable", "default"};
  const std::vector<std::string_view> fields = words(line.text());
  if (fields.size() < kColumns.size() || !is_among(fields[3], "== <= >= < > != EXCL") ||
      !is_among(lower(fields[2]), "int double time memory bool string cstring restring host rsmap")) {
    return std::nullopt;
  }
  Entry entry;
  for (std::size_t i = 0; i < kColumns.size(); ++i) {
    entry.settings.push_back(
        {.key = std::string(kColumns.at(i)), .value = std::string(fields[i]), .span = line.span(fields[i])});
  }
  return entry;
}

std::vector<Entry>* list_started_by(std::string_view key, Cell& cell) {
  if (key == "hostname") return &cell.hosts;
  if (key == "group_name") return &cell.host_groups;
  if (key == "qname") return &cell.queues;
  return key == "pe_name" ? &cell.parallel_environments : nullptr;
}

Excerpt take_continued_line(const Excerpt& whole, std::string_view& rest) {
  Excerpt line;
  for (bool continues = true; continues && !rest.empty();) {
    const auto [text, after] = cut(rest, '\n');
    rest = after;
    continues = trim(text).ends_with('\\');
    line.append(whole.slice(continues ? text.substr(0, text.rfind('\\')) : text));
  }
  return line;
}

}  // namespace

bool read_listings(const Source& source, Cell& cell) {
  constexpr std::string_view kOwnKeys = "complex_values hostlist allocation_rule load_scaling pe_list";
  constexpr std::string_view kGlobalKeys =
      "execd_spool_dir load_sensor shepherd_cmd qmaster_params execd_params jsv_url";
  const Excerpt whole(source);
  Entry general;
  Entry* current = &general;
  bool found = false;
  for (std::string_view rest = whole.text(); !rest.empty();) {
    const Excerpt line = take_continued_line(whole, rest);
    const std::string_view text = trim(line.text());
    const std::string_view key = leading_name(text);
    if (key.empty()) continue;
    if (std::optional<Entry> complex = read_complex(line)) {
      cell.complexes.push_back(*std::move(complex));
      found = true;
      continue;
    }
    if (key == text || !is_space(text[key.size()])) continue;
    const std::string name = lower(key);
    if (std::vector<Entry>* const list = list_started_by(name, cell)) current = &list->emplace_back();
    if (is_among(name, kGlobalKeys)) current = &general;
    found = found || is_among(name, kGlobalKeys) || (current != &general && is_among(name, kOwnKeys));
    const std::string_view value = trim(text.substr(key.size()));
    current->settings.push_back(
        {.key = name, .value = std::string(value), .key_span = line.span(key), .span = line.span(value)});
  }
  if (std::ranges::any_of(general.settings, [&](const Setting& each) { return is_among(each.key, kGlobalKeys); }))
    cell.configurations.push_back(std::move(general));
  return found;
}

const Entry* Cell::complex(std::string_view name_or_shortcut) const {
  const auto found = std::ranges::find_if(complexes, [&](const Entry& each) {
    return each.value("name") == name_or_shortcut || each.value("shortcut") == name_or_shortcut;
  });
  return found == complexes.end() ? nullptr : &*found;
}

Strings Cell::hosts_in(std::string_view list) const {
  Strings names;
  std::set<std::string_view> seen;
  std::vector<std::string_view> open = items_of(list);
  for (std::size_t i = 0; i < open.size(); ++i) {
    if (!seen.insert(open[i]).second) continue;
    const auto group =
        std::ranges::find_if(host_groups, [&](const Entry& each) { return each.head().value == open[i]; });
    if (group == host_groups.end()) {
      names.emplace_back(open[i]);
    } else {
      append(open, items_of(group->value("hostlist")));
    }
  }
  return names;
}

std::string_view Cell::value_on(const Entry& queue, std::string_view key, std::string_view host) const {
  const std::vector<std::string_view> parts = split(queue.value(key), '[');
  std::string_view value = trim(parts[0]);
  if (value.ends_with(',')) value.remove_suffix(1);
  for (const std::string_view exception : std::span(parts).subspan(1)) {
    const auto [who, own] = cut(cut(exception, ']').first, '=');
    if (same_host(who, host)) return own;
    if (std::ranges::any_of(hosts_in(who), [&](const std::string& each) { return same_host(each, host); })) value = own;
  }
  return value;
}

std::vector<std::string_view> items_of(std::string_view list) {
  std::vector<std::string_view> items;
  for (const std::string_view part : split(list, ',')) {
    bool in_brackets = false;
    for (const std::string_view word : words(part)) {
      if (in_brackets) {
        items.back() = std::string_view(items.back().begin(), word.end());
      } else {
        items.push_back(word);
      }
      in_brackets = (in_brackets || contains(word, "(")) && !contains(word, ")");
    }
  }
  std::erase_if(items, [](std::string_view item) { return same_but_for_case(item, "NONE"); });
  return items;
}

std::optional<std::string_view> whole_value_in(std::string_view list, std::string_view name) {
  for (const std::string_view item : items_of(list)) {
    if (cut(item, '=').first == name) return cut(item, '=').second;
  }
  return std::nullopt;
}

std::optional<std::string_view> value_in(std::string_view list, std::string_view name) {
  const std::optional<std::string_view> whole = whole_value_in(list, name);
  return whole ? std::optional(cut(*whole, '(').first) : std::nullopt;
}

std::optional<Bytes> parse_memory(std::string_view text) {
  if (is_digits(text)) return to_number<Bytes>(text);
  const Result<Bytes> size = parse_size(text);
  return size ? std::optional(*size) : std::nullopt;
}

bool same_host(std::string_view a, std::string_view b) {
  return same_but_for_case(cut(a, '.').first, cut(b, '.').first);
}

bool counts_gpus(std::string_view resource) {
  const std::string name = lower(resource);
  return contains_any(name, "gpu cuda") &&
         !contains_any(name, "mem ram type model arch name ver cap util temp power load clock . _c_") &&
         !name.ends_with("_c");
}

}  // namespace berth::formats::sge
