// Describes how to start a worker for a kernel. src/resolve makes these, and Worker takes them.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace kg {

// All that a worker needs to load one kernel. Two equal ones can share a worker.
struct Loadable {
  // The program that serves it and its arguments; empty for the native worker. It finds its end
  // of the socket on descriptor 3.
  std::vector<std::string> command;
  std::map<std::string, std::string> env;  // laid over the driver's
  std::string target;                      // a shared library, a Python file or a module
  std::string symbol;
  std::string folder;                // to work in; empty for the driver's
  std::vector<std::string> wrapper;  // a tool that runs the program, with its options
  int fork_server = 0;               // which of those for this interpreter starts it; 0 for none

  auto operator<=>(const Loadable&) const = default;
};

// Names the role of a worker that is neither side.
constexpr const char* helper_variable = "KERNELGATE_HELPER";

// What a worker says, followed by the library's path, when that lacks the kernel's symbol.
constexpr std::string_view no_symbol_lead = "no symbol in ";

}  // namespace kg
