// Where rules put what they find.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "base/text.h"
#include "formats/source.h"
#include "model/finding.h"

namespace berth::check {

using formats::Excerpt;
using formats::Source;
using formats::Span;

class Findings {
 public:
  class Draft {
   public:
    // Does nothing for a span that is no place.
    Draft& related(Span span, std::string remark);
    Draft& help(std::string text);
    template <class First, class... Rest>
    Draft& help(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest) {
      return help(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...));
    }
    // For a fault of a file that berth has not read as text, such as a device node.
    Draft& file(std::string path);

   private:
    friend Findings;
    Finding finding_;
    Span span_;
    std::vector<std::pair<Span, std::string>> related_;
  };

  template <class... Args>
  Draft& add(Severity severity, std::string_view rule, Span span, fmt::format_string<Args...> format, Args&&... args) {
    return start(severity, rule, span, fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  Draft& error(std::string_view rule, Span span, fmt::format_string<Args...> format, Args&&... args) {
    return add(Severity::kError, rule, span, format, std::forward<Args>(args)...);
  }
  template <class... Args>
  Draft& warn(std::string_view rule, Span span, fmt::format_string<Args...> format, Args&&... args) {
    return add(Severity::kWarning, rule, span, format, std::forward<Args>(args)...);
  }
  template <class... Args>
  Draft& note(std::string_view rule, Span span, fmt::format_string<Args...> format, Args&&... args) {
    return add(Severity::kNote, rule, span, format, std::forward<Args>(args)...);
  }

  // By file and line. A rule reports each place once, at its worst. Those that a comment silences are left out.
  [[nodiscard]] std::vector<Finding> finish() const;

 private:
  Draft& start(Severity severity, std::string_view rule, Span span, std::string message);

  std::deque<Draft> drafts_;
};

// A false alarm costs more than a miss.
inline Severity warning_if(bool certain) { return certain ? Severity::kWarning : Severity::kNote; }
inline Severity error_if(bool certain) { return certain ? Severity::kError : Severity::kNote; }

}  // namespace berth::check
