// Runs a PTX kernel on the CPU, so that the tests try the very text that berth gives the driver. It knows only
// straight-line code and a few instructions, and refuses any other.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <sstream>
#include <string>
#include <vector>

class PtxMachine {
 public:
  // Returns false for text that it cannot run.
  bool load(std::string text) {
    const std::size_t body = text.find('{');
    const std::size_t entry = text.find(".entry ");
    if (!text.starts_with(".version") || entry > body || body == std::string::npos) return false;
    std::ranges::replace_if(text, [](char c) { return std::strchr(",[]()}", c) != nullptr; }, ' ');
    std::istringstream heading(text.substr(entry, body - entry));
    std::string keyword;
    heading >> keyword >> name_;
    for (std::string type, name; heading >> keyword >> type >> name;)
      parameters_.push_back({.slot = slot_of(name), .size = type == ".u64" ? 8U : 4U});
    std::istringstream statements(text.substr(body + 1));
    for (std::string statement; std::getline(statements, statement, ';');) {
      if (!add(statement)) return false;
    }
    return true;
  }

  [[nodiscard]] const std::string& name() const { return name_; }

  // `memory` is the card's, and its first byte has the address `base`. Returns false after a store outside it.
  bool run(unsigned blocks, unsigned threads, void* const* arguments, std::uint64_t base, std::vector<char>& memory) {
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      std::memcpy(&values_[parameters_[i].slot], arguments[i], parameters_[i].size);
    const std::size_t block = slot_of("%ctaid.x");
    const std::size_t thread = slot_of("%tid.x");
    values_[slot_of("%ntid.x")] = threads;
    for (values_[block] = 0; values_[block] < blocks; ++values_[block]) {
      for (values_[thread] = 0; values_[thread] < threads; ++values_[thread]) {
        if (!run_thread(base, memory)) return false;
      }
    }
    return true;
  }

 private:
  enum class Operation : std::uint8_t { kCopy, kMultiplyAdd32, kMultiplyAdd64, kStore32 };
  struct Instruction {
    Operation operation;
    std::vector<std::size_t> operands;
  };
  struct Parameter {
    std::size_t slot;
    std::size_t size;
  };

  // Registers, parameters and constants each have a place in values_.
  std::size_t slot_of(const std::string& operand) {
    const auto [found, is_new] = slots_.emplace(operand, values_.size());
    if (is_new) values_.push_back(std::strtoull(operand.c_str(), nullptr, 0));
    return found->second;
  }

  bool add(const std::string& statement) {
    static const std::map<std::string, Operation> known = {{"mov.u32", Operation::kCopy},
                                                           {"ld.param.u32", Operation::kCopy},
                                                           {"ld.param.u64", Operation::kCopy},
                                                           {"cvta.to.global.u64", Operation::kCopy},
                                                           {"mad.lo.u32", Operation::kMultiplyAdd32},
                                                           {"mad.wide.u32", Operation::kMultiplyAdd64},
                                                           {"st.global.u32", Operation::kStore32}};
    std::istringstream words(statement);
    std::string name;
    if (!(words >> name) || name == ".reg" || name == "ret") return true;
    if (!known.contains(name)) return false;
    Instruction instruction{.operation = known.at(name)};
    for (std::string operand; words >> operand;) instruction.operands.push_back(slot_of(operand));
    program_.push_back(instruction);
    return true;
  }

  bool run_thread(std::uint64_t base, std::vector<char>& memory) {
    for (const auto& [operation, at] : program_) {
      std::uint64_t& first = values_[at[0]];
      if (operation == Operation::kCopy) {
        first = values_[at[1]];
      } else if (operation == Operation::kStore32) {
        if (first < base || first - base + 4 > memory.size()) return false;
        std::memcpy(&memory[first - base], &values_[at[1]], 4);
      } else {
        first = (values_[at[1]] * values_[at[2]]) + values_[at[3]];
        if (operation == Operation::kMultiplyAdd32) first &= 0xffffffffU;
      }
    }
    return true;
  }

  std::string name_;
  std::vector<Parameter> parameters_;
  std::vector<Instruction> program_;
  std::map<std::string, std::size_t> slots_;
  std::vector<std::uint64_t> values_;
};
