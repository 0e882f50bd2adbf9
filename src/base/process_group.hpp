// Starts child processes so that neither they nor their own children can outlive this one.
#pragma once

#include <sys/types.h>

#include "base/process.hpp"

namespace kg {

// Replaces this process, so that the other has its terminal and its debugger. Throws Error.
[[noreturn]] void become(const Process& process);

struct Pipe {
  Pipe();

  Descriptor reader;
  Descriptor writer;
};

// Processes that end with this object, or with this process however it dies. A shell leads them
// and kills them when our end of a pipe closes; a parent-death signal would reach only the direct
// child, and leave its own children running.
class ProcessGroup {
 public:
  ProcessGroup();
  ~ProcessGroup();

  // `streams` become descriptors 0, 1, 2 and so on, where -1 is /dev/null.
  pid_t spawn(const Process& process, const std::vector<int>& streams) const;
  void kill() const;
  pid_t id() const { return leader_; }

 private:
  Pipe lifeline_;
  pid_t leader_;
};

}  // namespace kg
