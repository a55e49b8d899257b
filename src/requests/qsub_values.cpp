#include "requests/qsub_values.h"

#include <algorithm>
#include <map>

namespace berth::requests {

std::string qsub_job_name(std::string_view name) {
  std::string plain(name);
  std::ranges::replace_if(
      plain, [](char c) { return !is_name_character(c) && !contains("+-.=", std::string_view(&c, 1)); }, '_');
  if (is_digits(plain.substr(0, 1)) || plain.starts_with('.') || is_among(lower(plain), "none all template"))
    return "_" + plain;
  return plain;
}

Result<std::string> qsub_file_name(std::string_view pattern, bool is_array) {
  if (pattern.find_first_of(",$\n") != std::string_view::npos)
    return bad_input("Grid Engine cannot take the file name {}", quote(pattern)).help("leave out commas and $");
  const std::string_view id = is_array ? "$JOB_ID.$TASK_ID" : "$JOB_ID";
  const std::map<char, std::string_view> meanings = {{'j', id},          {'J', id},          {'A', "$JOB_ID"},
                                                     {'a', "$TASK_ID"},  {'x', "$JOB_NAME"}, {'u', "$USER"},
                                                     {'N', "$HOSTNAME"}, {'%', "%"}};
  std::string path;
  // Grid Engine takes what stands before the first colon for a host, so the name gets an empty host.
  if (contains(pattern, ":")) path = ":";
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    // Grid Engine cannot pad a number, so the width in %3a is passed over.
    const std::size_t letter = pattern.find_first_not_of("0123456789", i + 1);
    if (pattern[i] == '%' && letter != std::string_view::npos && meanings.contains(pattern[letter])) {
      path += meanings.at(pattern[letter]);
      i = letter;
    } else {
      path += pattern[i];
    }
  }
  return path;
}

Result<std::string> qsub_task_range(const Array& array) {
  const Indices tasks = expand(array.ranges);
  std::vector<IndexRange> ranges = compress(tasks);
  // Any two indices are one range, whose step is the distance between them.
  if (tasks.size() == 2 && ranges.size() == 2)
    ranges = {{.first = ranges[0].first, .last = ranges[1].first, .step = ranges[1].first - ranges[0].first}};
  if (ranges.size() != 1 || ranges[0].first == 0)
    return fail("Grid Engine's arrays are one range that starts at 1 or later, and {} is not", to_string(array.ranges))
        .help("write, for example, --array 1-100 or --array 2-20:2");
  return fmt::format("{}-{}:{}", ranges[0].first, ranges[0].last, ranges[0].step);
}

std::string qsub_time(Time time) {
  // qsub's times have no zone, so it could take one in a repeated hour for the first, and start the job early.
  std::string digits = format_local(end_of_repeated_hour(time));
  std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
  return digits.substr(0, 12) + "." + digits.substr(12);
}

}  // namespace berth::requests
