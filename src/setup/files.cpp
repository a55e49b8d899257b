#include "setup/files.h"

#include "sys/files.h"

namespace berth::setup {

Result<> write_files(const std::vector<SetupFile>& files, const std::string& folder, bool force) {
  for (const SetupFile& file : files) {
    const std::string path = sys::resolve_path(folder, file.name);
    if (!force && sys::exists(path) && sys::read_file(path).value_or("") != file.text) {
      return fail("{} is there already, and differs", path).help("use another folder, or --force to replace it");
    }
  }
  TRY(sys::make_folders(folder, 0755));
  for (const SetupFile& file : files)
    TRY(sys::replace_file(sys::resolve_path(folder, file.name), file.text, file.is_program ? 0755 : 0644));
  return {};
}

}  // namespace berth::setup
