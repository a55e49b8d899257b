#include "setup/files.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "sys/files.h"

namespace berth::setup {
namespace {

// It has a line for each file, with the hash of what setup last wrote there and the file's name.
constexpr std::string_view kManifest = ".written";

std::string manifest_line(std::string_view name, std::string_view text) {
  return fmt::format("{:016x} {}", stable_hash(text), name);
}

Result<> refuse_differing_files(const std::vector<SetupFile>& files, const std::string& folder) {
  for (const SetupFile& file : files) {
    const std::string path = sys::resolve_path(folder, file.name);
    if (sys::exists(path) && sys::read_file(path).value_or("") != file.text)
      return fail("{} is there already, and differs", path).help("use another folder, or --force to replace it");
  }
  return {};
}

}  // namespace

Result<Strings> write_files(Setup& setup, const std::string& folder, bool force) {
  if (!force && !setup.can_be_repeated) TRY(refuse_differing_files(setup.files, folder));
  TRY(sys::make_folders(folder, 0755));
  const std::string manifest_path = sys::resolve_path(folder, kManifest);
  const std::string manifest = sys::read_file(manifest_path).value_or("");
  std::set<std::string> lines;
  for (const std::string_view line : split(trim(manifest), '\n')) lines.emplace(line);
  Strings changed;
  for (const SetupFile& file : setup.files) {
    const std::string path = sys::resolve_path(folder, file.name);
    const std::string present = sys::exists(path) ? TRY(sys::read_file(path)) : "";
    const bool is_sites =
        !present.empty() && present != file.text && !lines.contains(manifest_line(file.name, present));
    if (is_sites && !force && !file.has_sites_changes) {
      setup.warnings.push_back(
          fmt::format("{} was edited or is another release's, so it is kept; --force replaces it", path));
      continue;
    }
    if (present != file.text || (file.is_program && ::access(path.c_str(), X_OK) != 0)) {
      TRY(sys::replace_file(path, file.text, file.is_program ? 0755 : 0644));
      changed.push_back(file.name);
    }
    std::erase_if(lines, [&](const std::string& line) { return line.empty() || cut(line, ' ').second == file.name; });
    lines.insert(manifest_line(file.name, file.text));
  }
  if (const std::string text = join({lines.begin(), lines.end()}, "\n") + "\n";
      setup.can_be_repeated && text != manifest)
    TRY(sys::replace_file(manifest_path, text, 0644));
  return changed;
}

}  // namespace berth::setup
