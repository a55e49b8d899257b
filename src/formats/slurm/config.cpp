#include "formats/slurm/config.h"

#include <map>

#include "formats/template.h"

namespace berth::formats::slurm {
namespace {

// Takes one line from `rest`, with those that continue it, and without comments.
Excerpt take_line(const Excerpt& whole, std::string_view& rest) {
  Excerpt line;
  for (bool continues = true; continues && !rest.empty();) {
    std::string_view text = cut(rest, '\n').first;
    rest.remove_prefix(std::min(rest.size(), text.size() + 1));
    std::size_t comment = text.find('#');
    while (comment != std::string_view::npos && comment > 0 && text[comment - 1] == '\\')
      comment = text.find('#', comment + 1);
    text = text.substr(0, comment);
    continues = trim(text).ends_with('\\');
    line.append(whole.slice(continues ? text.substr(0, text.rfind('\\')) : text));
  }
  return line;
}

std::string_view first_word(std::string_view text) { return {text.begin(), std::ranges::find_if(text, is_space)}; }

// Takes Key=value from the front of `rest`, if it is there.
std::optional<Setting> take_setting(const Excerpt& line, std::string_view& rest) {
  const std::string_view key = leading_name(rest);
  std::string_view after = trim(rest.substr(key.size()));
  if (key.empty() || !after.starts_with('=')) return std::nullopt;
  after = trim(after.substr(1));
  if (after.empty()) return std::nullopt;
  const std::size_t closing = after.starts_with('"') ? after.find('"', 1) : std::string_view::npos;
  const bool quoted = closing != std::string_view::npos;
  const std::string_view written = quoted ? after.substr(0, closing + 1) : first_word(after);
  rest = trim(after.substr(written.size()));
  return Setting{.key = std::string(key),
                 .value = std::string(quoted ? written.substr(1, closing - 1) : written),
                 .key_span = line.span(key),
                 .span = line.span(written)};
}

// Shell variables, @NAME@ and <name>, which installers and people replace.
bool is_to_be_filled(std::string_view text) {
  return text.find_first_of("$<{\xf3") != std::string_view::npos || std::ranges::count(text, '@') > 1 ||
         contains(text, "...");
}

// NOLINTBEGIN(misc-no-recursion): include() bounds the depth.
class ConfigReader {
 public:
  explicit ConfigReader(const OpenInclude& open) : open_(open) {}

  Result<> read(const Source& source) {
    if (++times_read_[&source] == 1) config.files.push_back(&source);
    reading_.push_back(&source);
    const Rendering rendering = render_template(Excerpt(source), {});
    config.is_template = config.is_template || rendering.is_template;
    for (std::string_view rest = rendering.text.text(); !rest.empty();) {
      const Excerpt line = take_line(rendering.text, rest);
      const std::string_view text = trim(line.text());
      const std::string_view word = first_word(text);
      if (same_but_for_case(word, "include") && word != text) {
        TRY(include(source, line, first_word(trim(text.substr(word.size())))));
      } else {
        read_settings(line);
      }
    }
    reading_.pop_back();
    return {};
  }

  Config config;

 private:
  void read_settings(const Excerpt& line) {
    Entry entry;
    for (std::string_view rest = trim(line.text()); !rest.empty();) {
      if (std::optional<Setting> setting = take_setting(line, rest)) {
        if (is_to_be_filled(setting->value) && !contains_any(lower(setting->key), "command options reason")) {
          setting->value = mark();
          config.is_template = true;
        }
        entry.settings.push_back(*std::move(setting));
        continue;
      }
      const std::string_view stray = first_word(rest);
      if (is_to_be_filled(line.text())) {
        config.is_template = true;
      } else {
        config.strays.push_back({.span = line.span(stray), .what = std::string(stray)});
      }
      break;
    }
    entry.settings.shrink_to_fit();
    if (entry.settings.empty()) return;
    config.last_line_of[lower(entry.head().key)] = config.lines.size();
    config.lines.push_back(std::move(entry));
  }

  Result<> include(const Source& from, const Excerpt& line, std::string_view written) {
    constexpr std::size_t kMostTimes = 16;
    constexpr std::size_t kDeepest = 32;
    std::string path(written);
    if (const std::size_t at = path.find("%c"); at != std::string::npos)
      path.replace(at, 2, lower(value_of(config.find("ClusterName"))));
    const Source* const included = has_mark(path) ? nullptr : TRY(open_(from, path));
    const Span span = line.span(written);
    if (included == nullptr) {
      config.missing_includes.push_back({.key = "Include", .value = path, .span = span});
      return {};
    }
    if (std::ranges::count(reading_, included) > 0) {
      return bad_input("{}:{}: Include loop: {} includes itself", from.path, span.line(), included->path)
          .help("remove this Include");
    }
    if (times_read_[included] >= kMostTimes || reading_.size() >= kDeepest)
      return bad_input("{}:{}: {} is included too often or too deeply", from.path, span.line(), included->path);
    return read(*included);
  }

  const OpenInclude& open_;
  std::vector<const Source*> reading_;
  std::map<const Source*, std::size_t> times_read_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

const Setting* Config::find(std::string_view key) const {
  const auto found = last_line_of.find(lower(key));
  return found == last_line_of.end() ? nullptr : &lines[found->second].head();
}

Result<Config> read_config(const Source& source, const OpenInclude& open) {
  ConfigReader reader(open);
  TRY(reader.read(source));
  return std::move(reader.config);
}

}  // namespace berth::formats::slurm
