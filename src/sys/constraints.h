// What a process passes on to all of its descendants, and they cannot shake off without privileges: its nice value and
// its hard resource limits. A daemon that some command started has that command's.
#pragma once

#include <sys/types.h>

#include "base/text.h"

namespace berth::sys {

// Goes back to the defaults as far as the kernel allows: every CPU, and the usual scheduling of CPU and disk time.
void shed_constraints();

// How a process that `parent` starts would be worse off than this one, such as "a nice value of 5". It is empty if it
// would not be, or if that cannot be read. A pid of 0 is the calling process.
Strings constraints_beyond(pid_t parent, pid_t process);
// Whether `process` has no higher nice value and no lower hard limit than `other`.
bool is_as_free_as(pid_t process, pid_t other);

}  // namespace berth::sys
