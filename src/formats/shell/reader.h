// The state that the two halves of the shell reader share: words.cpp reads words, and syntax.cpp commands.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "formats/shell/syntax.h"
#include "formats/source.h"

namespace berth::formats::shell {

class Reader {
 public:
  Reader(const Excerpt& text, Dialect dialect, Script& script, std::size_t depth)
      : whole_(text), text_(text.text()), csh_(dialect == Dialect::kCsh), script_(script), depth_(depth) {}

  // Up to the end of the text.
  std::vector<Command> all_commands();

 private:
  struct Pending {
    std::string delimiter;
    bool expands = false;
    std::shared_ptr<Word> body;
  };

  [[nodiscard]] bool at_end() const { return at_ >= text_.size(); }
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  [[nodiscard]] std::string_view rest() const { return text_.substr(std::min(at_, text_.size())); }
  bool take(std::string_view sign);
  // False if that would be too deep, and reading has stopped.
  bool descend();

  // words.cpp
  void skip_blanks();
  void skip_line_breaks();
  void read_here_documents();
  Word word();
  void add_text(std::vector<Part>& parts, std::size_t size, bool quoted);
  void add_escape(std::vector<Part>& parts, bool quoted, std::string_view escapable);
  void add_single_quoted(std::vector<Part>& parts, bool has_escapes);
  void add_double_quoted(std::vector<Part>& parts, char closer);
  bool add_unquoted(std::vector<Part>& parts);
  bool add_expansion(std::vector<Part>& parts, bool quoted);
  void read_braces(Part& part);
  void read_backquotes(Part& part);
  Part arithmetic();
  [[nodiscard]] std::size_t size_of_brackets(char opener, char closer) const;
  [[nodiscard]] bool at_arithmetic() const;

  // syntax.cpp
  [[nodiscard]] std::string_view keyword() const;
  bool take_keyword(std::string_view names);
  [[nodiscard]] bool at_list_end() const;
  std::vector<Command> list();
  Command command();
  Command compound();
  Command choice();
  Command cases();
  Command for_loop();
  Command loop_body(Command loop);
  Command function(std::string name);
  Command test();
  Command simple();
  bool read_assignment(Command& into);
  bool read_redirection(Command& into);
  std::vector<Word> words_in_parentheses();
  // Where no word is next, it passes over one character.
  void add_word_or_skip(std::vector<Word>& words);

  const Excerpt& whole_;
  std::string_view text_;
  bool csh_;
  Script& script_;
  std::size_t depth_;
  std::size_t at_ = 0;
  std::vector<Pending> pending_;
};

}  // namespace berth::formats::shell
