// Fills in Jinja, ERB and Go templates, far enough to check what they would write.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "formats/source.h"

namespace berth::formats {

using TemplateValues = std::map<std::string, std::string, std::less<>>;

struct Rendering {
  Excerpt text;             // With mark 0 for each value that is not known.
  std::size_t choices = 1;  // How many values of `choice` give different branches.
  bool is_template = false;
};

// Of the branches that `values` do not decide, each "if" takes the one numbered `choice`, or its last. A loop runs
// once.
Rendering render_template(const Excerpt& text, TemplateValues values, std::size_t choice = 0);

// Whether a value is there to be replaced, by a person or a program: <account>, !TBG_nodes, XXXextra1XXX, {gpus}.
bool is_placeholder(std::string_view value);

}  // namespace berth::formats
