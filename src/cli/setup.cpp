#include "cli/verb.h"
#include "engines/service_files.h"
#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

// A file that somebody has edited is not replaced in silence.
Result<> write_files(const std::vector<engines::SetupFile>& files, const std::string& folder, bool force) {
  for (const engines::SetupFile& file : files) {
    const std::string path = sys::resolve_path(folder, file.name);
    if (!force && sys::exists(path) && sys::read_file(path).value_or("") != file.text) {
      return fail("{} is there already, and differs", path).help("use another folder, or --force to replace it");
    }
  }
  TRY(sys::make_folders(folder, 0755));
  for (const engines::SetupFile& file : files)
    TRY(sys::replace_file(sys::resolve_path(folder, file.name), file.text, 0644));
  return {};
}

Result<int> setup(const Arguments& arguments) {
  const std::string example = "for example: berth setup service --out berth-service";
  if (arguments.operands.empty()) return bad_input("say what to set up").help(example);
  if (arguments.operands[0] != "service")
    return bad_input("this version of berth cannot set up {}", quote(arguments.operands[0])).help(example);
  const std::string out = arguments.last("out").value_or("");
  if (out.empty()) return bad_input("--out must name a folder for the files").help(example);
  const std::string folder = TRY(sys::canonical_path(out));
  const engines::Setup service = TRY(engines::service_setup(folder));
  TRY(write_files(service.files, folder, arguments.has("force")));
  for (const std::string& warning : service.warnings) sys::tell(warning);
  return print(service.next_steps);
}

}  // namespace

Verb setup_verb() {
  return {.usage = "service --out DIR",
          .details =
              R"(It writes systemd units and a commented berth.toml into DIR, changes nothing else, and prints the next
steps. The service runs as root, so it can confine each job to its cards; jobs run as their owners.
)",
          .options = {{"out", 0, "DIR", "the folder to write into"}, {"force", 0, "", "replace files that differ"}},
          .most_operands = 1,
          .run = setup};
}

}  // namespace berth::cli
