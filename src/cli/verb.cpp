#include "cli/verb.h"

#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::cli {

Result<std::unique_ptr<engines::Engine>> engine_for(const Arguments& arguments) {
  return engines::open_engine(arguments.last("engine").value_or(""));
}

Result<int> print(std::string_view text) {
  TRY(sys::write_all(STDOUT_FILENO, text, "standard output"));
  return 0;
}

bool colour_wanted() { return sys::wants_colour(STDOUT_FILENO); }

}  // namespace berth::cli
