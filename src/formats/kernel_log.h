#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "model/fault.h"

namespace berth::formats {

// NVIDIA's faults in the kernel's log: as /dev/kmsg has it, or as dmesg, syslog and journalctl write it.

struct LoggedFault {
  Fault fault;  // Its host is empty, and its time is not set, where the line does not give them.
  bool has_time = false;
  std::optional<Seconds> uptime;
  std::optional<std::uint64_t> sequence;  // In /dev/kmsg.
};

// Whether a line starts as those of such a log do.
bool is_kernel_log_line(std::string_view line);

class KernelLog {
 public:
  // syslog's traditional times have no year, and are taken to lie in the twelve months up to `written`.
  explicit KernelLog(Time written) : written_(written) {}

  void set_written(Time written) { written_ = written; }

  std::optional<LoggedFault> read(std::string_view line);

 private:
  std::optional<LoggedFault> begin_notice(LoggedFault logged, std::string_view text);
  std::optional<LoggedFault> continue_notice(const std::string& host, std::string_view text);
  [[nodiscard]] LoggedFault off_the_bus(LoggedFault logged, std::string_view detail);

  Time written_;
  // The driver names a card once, before its first fault. By host, and then by address.
  std::map<std::string, std::map<std::string, std::string>> uuids_;
  // A notice that starts with "The NVIDIA GPU <address>" takes several lines to say what is wrong with the card. These
  // are the first lines of the notices that are not yet complete, by host.
  std::map<std::string, LoggedFault> notices_;
  std::string last_host_;  // A line without a stamp continues the one before it.
};

}  // namespace berth::formats
