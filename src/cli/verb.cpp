#include "cli/verb.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "engine_list/engine_list.h"
#include "formats/source.h"
#include "output/record_json.h"
#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::cli {

Result<std::unique_ptr<engines::Engine>> engine_for(const Arguments& arguments) {
  return engines::open_engine(arguments.last("engine").value_or(""));
}

Result<std::vector<GpuStatus>> cards_named_by(const Arguments& arguments) {
  if (!arguments.has("cards")) return TRY(engines::open_engine(std::string(engine_list::default_name())))->gpus();
  std::vector<GpuStatus> cards;
  for (const GivenOption& option : arguments.options) {
    if (option.name != "cards") continue;
    const formats::Source file = TRY(formats::decode_source(option.value, TRY(as_input(sys::read_file(option.value)))));
    append(cards, TRY(in_context(option.value, output::gpu_list_from_json(file.text))));
  }
  return cards;
}

Result<int> print(std::string_view text) {
  TRY(sys::write_all(STDOUT_FILENO, text, "standard output"));
  return 0;
}

Result<int> deliver(std::string_view text, const std::string& path) {
  if (path == "-") return print(text);
  // A device or a pipe must not be replaced.
  if (const auto status = sys::status_of(path); status && !S_ISREG(status->st_mode)) {
    TRY(sys::write_all(TRY(sys::open_file(path, O_WRONLY)).get(), text, path));
    return 0;
  }
  const mode_t mask = ::umask(0);
  ::umask(mask);
  TRY(sys::replace_file(TRY(sys::canonical_path(path)), text, 0666 & ~mask));
  return 0;
}

bool colour_wanted() { return sys::wants_colour(STDOUT_FILENO); }

}  // namespace berth::cli
