// The syntax that slurm.conf, gres.conf and cgroup.conf share: Key=value, comments, continued lines and Include.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/result.h"
#include "formats/setting.h"
#include "formats/source.h"

namespace berth::formats::slurm {

// Something that Slurm cannot read, where reading went on all the same.
struct Flaw {
  Span span;
  std::string what;
};

struct Config {
  std::vector<const Source*> files;  // The main one first.
  std::vector<Entry> lines;
  std::unordered_map<std::string, std::size_t> last_line_of;  // By its first key, in lower case.
  std::vector<Flaw> strays;                                   // Text that is not Key=value.
  std::vector<Setting> missing_includes;
  // It is a template. Of each "if" the first branch is read, and values that are to be filled in have a mark.
  bool is_template = false;
  bool is_fragment = false;  // Other files, which are not at hand, add to it.

  // The last line that starts with the key, or null.
  [[nodiscard]] const Setting* find(std::string_view key) const;
  // Whether a key that is not here is really not set.
  [[nodiscard]] bool is_whole() const { return !is_template && !is_fragment && missing_includes.empty(); }
  [[nodiscard]] Span start() const { return {.source = files.front()}; }
};

// Gives null for a file that is not there, and the same object for the same file.
using OpenInclude = std::function<Result<const Source*>(const Source& from, std::string_view path)>;

// Fails only for a file that cannot be read, and for Includes without end.
Result<Config> read_config(const Source& source, const OpenInclude& open);

}  // namespace berth::formats::slurm
