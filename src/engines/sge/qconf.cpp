#include "engines/sge/qconf.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "engines/sge/cell_place.h"
#include "sys/files.h"

namespace berth::engines::sge {
namespace {

// qconf takes the name of a configuration from the name of its file.
Result<> load_with(const char* option, const std::string& name, const std::string& text) {
  std::string folder = "/tmp/berth-qconf-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) return os_error(errno, "create", folder);
  const std::string path = sys::resolve_path(folder, name);
  const Result<std::string> done =
      sys::replace_file(path, text, 0600).and_then([&] { return ask({"qconf", option, path}); });
  ::unlink(path.c_str());
  ::rmdir(folder.c_str());
  return done.map([](const std::string& /*said*/) {});
}

}  // namespace

Listing::Listing(std::string_view text) {
  bool continues = false;
  for (std::string_view line : split(text, '\n')) {
    const bool is_continuation = std::exchange(continues, line.ends_with('\\'));
    line = trim(line.substr(0, line.size() - (continues ? 1 : 0)));
    const std::string_view key = leading_name(line);
    if (is_continuation && !lines_.empty()) {
      lines_.back().second += fmt::format("{}{}", lines_.back().second.ends_with(',') ? "" : " ", line);
    } else if (!key.empty() && !line.ends_with(':')) {
      lines_.emplace_back(key, trim(line.substr(key.size())));
    }
  }
}

bool Listing::has(std::string_view key) const {
  return std::ranges::any_of(lines_, [&](const auto& line) { return line.first == key; });
}

std::string Listing::get(std::string_view key) const {
  for (const auto& [name, value] : lines_) {
    if (name == key && !same_but_for_case(value, "none")) return value;
  }
  return "";
}

void Listing::set(std::string_view key, const std::string& value) {
  std::erase_if(lines_, [&](const auto& line) { return line.first == key; });
  if (!value.empty()) lines_.emplace_back(key, value);
}

std::string Listing::text() const {
  std::string all;
  for (const auto& [key, value] : lines_) all += fmt::format("{} {}\n", key, value);
  return all;
}

Result<Listing> configuration_of(const std::string& host) {
  const Result<std::string> text = ask({"qconf", "-sconf", host});
  if (!text && !contains(text.error().message, "not defined")) return Failure(text.error());
  return Listing(text.value_or(""));
}

Result<> store_configuration(const std::string& host, const Listing& configuration) {
  if (configuration.empty()) return ask({"qconf", "-dconf", host}).map([](const std::string& /*said*/) {});
  return load_with(ask({"qconf", "-sconf", host}) ? "-Mconf" : "-Aconf", host, configuration.text());
}

Result<Strings> complex_lines() {
  const std::string text = TRY(ask({"qconf", "-sc"}));
  Strings lines;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty() && !line.starts_with('#')) lines.emplace_back(line);
  }
  return lines;
}

Result<> store_complexes(const Strings& lines) { return load_with("-Mc", "complexes", join(lines, "\n") + "\n"); }

Result<> store_capacity(const std::string& host, const std::string& resource, const std::string& value) {
  TRY(ask({"qconf", value.empty() ? "-dattr" : "-mattr", "exechost", "complex_values",
           fmt::format("{}={}", resource, value.empty() ? "0" : value), host}));
  return {};
}

}  // namespace berth::engines::sge
