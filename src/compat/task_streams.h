#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/request.h"
#include "sys/fd.h"

namespace berth::compat {

// The standard streams of a step's tasks. A task writes straight to its file or to srun's own stream, unless its lines
// are to be labelled or another task could write over them. Where there are several tasks, each gets a copy of srun's
// input.

// With Slurm's words "none" and "all" turned into /dev/null and no name.
Streams plain_streams(Streams streams);

class TaskStreams {
 public:
  TaskStreams(std::uint32_t tasks, bool labels_lines);

  struct Ends {
    std::array<int, 3> descriptors{0, 1, 2};
    std::vector<sys::Fd> owned;
  };
  // `files` are that task's own.
  Result<Ends> connect(std::uint32_t rank, const Streams& files);

  void move_until_readable(int other);
  // What the tasks wrote last. It does not wait for a process that they left behind.
  void flush();

 private:
  struct Outlet {
    sys::Fd from;
    int to = -1;
    std::string label;
    std::string unfinished;

    // False if there was nothing.
    bool move();
    // False if they could not be written.
    bool write_lines(bool with_unfinished);
  };
  struct Inlet {
    sys::Fd to;
    std::string unsent;
  };

  Result<int> output_file(const std::string& path, int usual, bool append);
  Result<> add_outlet(std::uint32_t rank, int& descriptor, Ends& ends);
  void move_input(bool has_more);

  std::uint32_t tasks_;
  bool labels_lines_;
  bool copies_input_;
  bool input_is_open_ = true;
  std::map<std::string, sys::Fd> files_;
  std::list<Outlet> outlets_;
  std::list<Inlet> inlets_;
};

}  // namespace berth::compat
