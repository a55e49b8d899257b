#include "formats/cryosparc.h"

#include "formats/json.h"

namespace berth::formats {
namespace {

// Forums turn the quotes of a pasted log into typographic ones.
std::string_view take_quote(std::string_view& text) {
  for (const std::string_view sign : {"'", "\"", "‘", "’", "“", "”"}) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(sign.size());
    if (sign == "‘") return "’";
    return sign == "“" ? "”" : sign;
  }
  return "";
}

// A quote ends the value only where the next key or the end of the object follows.
bool ends_value(std::string_view text, std::string_view closer) {
  if (!text.starts_with(closer)) return false;
  const std::string_view after = trim(text.substr(closer.size(), 16));
  return after.empty() || after.starts_with(',') || after.starts_with('}');
}

Excerpt unescape(const Source& source, std::string_view text, std::string_view closer) {
  Excerpt value;
  while (!text.empty() && !ends_value(text, closer)) {
    const bool escapes = text.size() > 1 && text.front() == '\\';
    const std::size_t plain = std::min(text.size(), text.find_first_of(std::string{'\\', closer.front()}, 1));
    const std::string_view written = text.substr(0, escapes ? 2 : plain);
    std::string_view meant = written.substr(escapes ? 1 : 0);
    if (written == "\\n") meant = "\n";
    if (written == "\\t") meant = "\t";
    if (written != "\\r") value.append({meant, span_of(source, written)});
    text.remove_prefix(written.size());
  }
  return value;
}

}  // namespace

Result<std::vector<Setting>> read_cluster_info(const Source& source) {
  if (is_nested_too_deeply(source.text)) return bad_input("it has too many brackets to be a lane");
  Json json;
  try {
    json = Json::parse(source.text);
  } catch (const Json::parse_error& error) {
    return Failure({.message = std::string(trim(cut(cut(error.what(), ':').second, ';').first)),
                    .code = static_cast<int>(error.byte) - 1});
  } catch (const Json::exception& error) {
    return bad_input("{}", trim(cut(error.what(), ']').second));
  }
  if (!json.is_object()) return bad_input("it is not an object");
  std::vector<Setting> settings;
  for (const auto& [key, value] : json.items()) {
    if (!value.is_string()) continue;
    const std::string_view text = source.text;
    const std::string_view from_key = text.substr(std::min(text.size(), text.find('"' + key + '"')));
    const std::string_view line = trim(cut(cut(from_key, ':').second, '\n').first);
    settings.push_back({.key = key, .value = value.get<std::string>(), .span = span_of(source, line)});
  }
  return settings;
}

std::vector<Excerpt> embedded_templates(const Source& source) {
  constexpr std::string_view kKey = "script_tpl";
  constexpr std::size_t kLongest = 1 << 16U;
  constexpr std::size_t kMostTemplates = 16;
  std::vector<Excerpt> templates;
  const std::string_view text = source.text;
  for (std::size_t at = text.find(kKey); at != std::string_view::npos; at = text.find(kKey, at + 1)) {
    std::string_view rest = cut(text.substr(at + kKey.size(), kLongest), '\n').first;
    if (take_quote(rest).empty() || !trim(rest).starts_with(':')) continue;
    rest = trim(trim(rest).substr(1));
    if (rest.starts_with('u')) rest.remove_prefix(1);
    if (const std::string_view closer = take_quote(rest); !closer.empty())
      templates.push_back(unescape(source, rest, closer));
    if (templates.size() == kMostTemplates) break;
  }
  return templates;
}

}  // namespace berth::formats
