// System calls that Linux 4.18 lacks, as do the headers of glibc 2.28. Every caller has another way for such a kernel.
// These numbers are the same on x86-64, Arm and POWER.
#pragma once

namespace berth::sys {

constexpr long kPidfdSendSignal = 424;  // Linux 5.1
constexpr long kPidfdOpen = 434;        // Linux 5.3
constexpr long kClone3 = 435;           // Linux 5.3
constexpr long kCloseRange = 436;       // Linux 5.9

}  // namespace berth::sys
