#include "requests/dependencies.h"

namespace berth::requests {
namespace {

Result<Dependency::Kind> parse_dependency_kind(std::string_view word) {
  if (word == "afterok") return Dependency::Kind::kOk;
  if (word == "afternotok") return Dependency::Kind::kNotOk;
  if (word == "afterany") return Dependency::Kind::kAny;
  if (word == "after") return Dependency::Kind::kStarted;
  return bad_input("{} is not a kind of dependency that berth has", quote(word))
      .help("give a job id, or afterok:JOB, afterany:JOB, afternotok:JOB, after:JOB or singleton");
}

}  // namespace

Result<> add_dependencies(std::string_view list, Dependency::Kind usual, Request& request) {
  if (list.find_first_of("?+") != std::string_view::npos)
    return bad_input("dependencies with '?' or '+' are not supported");
  for (const std::string_view item : split(list, ',')) {
    if (item == "singleton") {
      request.singleton = true;
      continue;
    }
    Dependency::Kind kind = usual;
    std::string_view jobs = item;
    if (!item.empty() && !is_digits(item.substr(0, 1))) {
      kind = TRY(parse_dependency_kind(cut(item, ':').first));
      jobs = cut(item, ':').second;
    }
    for (const std::string_view job : split(jobs, ':')) {
      const JobId id = TRY(parse_job_id(job));
      request.after.push_back({.kind = kind, .job = id});
    }
  }
  return {};
}

}  // namespace berth::requests
