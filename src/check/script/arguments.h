// What a job's own programs are told, read by common convention.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "check/script/job.h"
#include "check/script/trace.h"

namespace berth::check {

// An option of the user's own program, as "--name value", "--name=value" or "name=value".
struct Argument {
  std::string name;  // In lower case, without dashes in front, and with "-" for "_".
  Excerpt value;
  Span span;

  // "devices", of "trainer.devices".
  [[nodiscard]] std::string_view last_name() const { return std::string_view(name).substr(name.rfind('.') + 1); }
};
std::vector<Argument> arguments_of(const Run& run);
bool is_gpu_count(const Argument& argument);
// Where the command says that it will use a GPU. No place if it does not.
Span sign_of_gpu_work(const ScriptJob& job, const Run& run);

}  // namespace berth::check
