// A job's tasks, from the daemon's pages.
#pragma once

#include "base/result.h"
#include "model/job.h"
#include "model/task_list.h"
#include "queue/client/client.h"

namespace berth::engines::local {

Result<TaskList> list_tasks(queue::Client& client, const JobId& id);

}  // namespace berth::engines::local
