#include "engines/local/tasks.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "model/job_view.h"
#include "queue/protocol.h"

namespace berth::engines::local {
namespace {

Result<std::vector<JobView>> read_views(queue::Client& client, queue::Describe call) {
  std::vector<JobView> views;
  for (std::optional<JobId> next = JobId(); next;) {
    call.after = *next;
    auto page = TRY(client.call<queue::ViewPage>(call));
    append(views, std::move(page.views));
    next = page.next;
  }
  return views;
}

}  // namespace

Result<TaskList> list_tasks(queue::Client& client, const JobId& id) {
  // In this order, a task that ends meanwhile is seen twice, and not never.
  std::vector<JobView> live = TRY(read_views(client, {.job = id}));
  TaskList tasks;
  Indices ended;
  for (JobView& view : TRY(read_views(client, {.job = id, .of_ended = true}))) {
    ended.insert(view.id.task.value_or(0));
    tasks.push_back(std::move(view.record));
  }
  for (JobView& view : live) {
    Indices indices = view.tasks.empty() ? Indices{view.id.task.value_or(0)} : expand(view.tasks);
    std::erase_if(indices, [&](std::uint32_t index) { return ended.contains(index); });
    if (indices.empty()) continue;
    if (!view.tasks.empty()) view.record.job = name_tasks(view.id.number, indices);
    tasks.push_back(std::move(view.record));
  }
  if (tasks.empty()) return fail("there is no job {} in this queue", to_string(id));
  return tasks;
}

}  // namespace berth::engines::local
