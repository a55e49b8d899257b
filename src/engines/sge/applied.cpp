#include "engines/sge/applied.h"

#include "formats/sge/resource_map.h"
#include "sys/files.h"

namespace berth::engines::sge {
namespace {

constexpr std::string_view kPerNames = "slot job host";

}  // namespace

void Applied::remember(std::string_view host, std::string_view key, const std::string& value) {
  if (!value_before(host, key)) before.push_back(fmt::format("{} {} {}", host, key, value.empty() ? "-" : value));
}

std::optional<std::string> Applied::value_before(std::string_view host, std::string_view key) const {
  const std::string start = fmt::format("{} {} ", host, key);
  for (const std::string& line : before) {
    if (line.starts_with(start)) return line.substr(start.size()) == "-" ? "" : line.substr(start.size());
  }
  return std::nullopt;
}

Strings Applied::ids_on(std::string_view host) const {
  return formats::sge::ids_in_map(value_before(host, "map").value_or(""));
}

std::string applied_file(const std::string& folder) { return folder + "/applied"; }

Result<Applied> read_applied(const std::string& folder) {
  const std::string text = TRY(sys::read_file(applied_file(folder)));
  if (!text.starts_with("berth-applied 1\n"))
    return fail("{} is not a file that this berth wrote", applied_file(folder));
  Applied applied;
  for (const std::string_view line : split(text, '\n')) {
    const auto [key, value] = cut(line, ' ');
    if (key == "resource") applied.resource = value;
    if (key == "shortcut") applied.shortcut = value;
    if (key == "per" && value == "slot") applied.per = formats::sge::Per::kSlot;
    if (key == "per" && value == "host") applied.per = formats::sge::Per::kHost;
    if (key == "default") applied.usual = value;
    if (key == "rsmap") applied.is_map = value == "yes";
    if (key == "site_jsv") applied.site_jsv = value;
    if (key == "added_complex") applied.added_complexes.emplace_back(value);
    if (key == "before") applied.before.emplace_back(value);
  }
  return applied;
}

Result<> write_applied(const std::string& folder, const Applied& applied) {
  std::string text =
      fmt::format("berth-applied 1\nresource {}\nshortcut {}\nper {}\ndefault {}\nrsmap {}\nsite_jsv {}\n",
                  applied.resource, applied.shortcut, words(kPerNames).at(static_cast<std::size_t>(applied.per)),
                  applied.usual, applied.is_map ? "yes" : "no", applied.site_jsv);
  for (const std::string& name : applied.added_complexes) text += fmt::format("added_complex {}\n", name);
  for (const std::string& line : applied.before) text += fmt::format("before {}\n", line);
  return sys::replace_file(applied_file(folder), text, 0644);
}

}  // namespace berth::engines::sge
