// The places where a user can give a request option.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace berth::requests {

enum class Command : std::uint8_t {
  kSubmit,
  kRun,
  kShell,
  kWhy,
  kAmend,      // `berth rerun` and `berth update`.
  kDirective,  // An #SBATCH line of a script that is given to `berth submit` or `berth why`.
  // The rest are berth's own versions of Slurm's commands, which serve the local queue.
  kSbatch,
  kSalloc,
  kSrun,
};

class Commands {
 public:
  // A row of the table does not compile unless it says which commands take its option.
  Commands() = delete;
  constexpr Commands(std::initializer_list<Command> commands) {
    for (const Command command : commands) bits_ |= bit_of(command);
  }

  [[nodiscard]] constexpr bool has(Command command) const { return (bits_ & bit_of(command)) != 0; }

  constexpr Commands operator+(Commands others) const {
    others.bits_ |= bits_;
    return others;
  }

 private:
  static constexpr unsigned bit_of(Command command) { return 1U << static_cast<unsigned>(command); }

  unsigned bits_ = 0;
};

constexpr Commands kNoCommand = std::initializer_list<Command>();
constexpr Commands kBerthCommands = {Command::kSubmit, Command::kRun,   Command::kShell,
                                     Command::kWhy,    Command::kAmend, Command::kDirective};
// Those of berth's own that are about a batch job, and so take all that berth's sbatch takes.
constexpr Commands kBatchCommands = {Command::kSubmit, Command::kWhy, Command::kAmend, Command::kDirective};
constexpr Commands kSbatchAndSalloc = {Command::kSbatch, Command::kSalloc};
constexpr Commands kSlurmCommands = kSbatchAndSalloc + Commands{Command::kSrun};
constexpr Commands kAllButSrun = kBerthCommands + kSbatchAndSalloc;
constexpr Commands kEveryCommand = kBerthCommands + kSlurmCommands;

}  // namespace berth::requests
