#include "base/signal_names.h"

#include <array>
#include <csignal>
#include <cstddef>

namespace berth {

// glibc has sigabbrev_np only from 2.32.
std::string_view signal_abbreviation(int signal) {
  static_assert(SIGBUS == 7 && SIGUSR1 == 10 && SIGCHLD == 17 && SIGSYS == 31,
                "this machine numbers signals otherwise");
  constexpr std::array<std::string_view, 32> kNames = {
      "",     "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
      "SEGV", "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
      "TTOU", "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  return signal > 0 && signal <= SIGSYS ? kNames.at(static_cast<std::size_t>(signal)) : "";
}

}  // namespace berth
