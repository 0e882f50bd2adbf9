#include "cli/commands.hpp"

namespace kg {

// Each is defined in the file of its name.
Action declare_show(Arguments& arguments);

std::span<const Command> all_commands() {
  static const std::vector<Command> commands{
      {"show", "Render a report, or another tool's results",
       "kernelgate show report.json --format html -o report.html", declare_show},
  };
  return commands;
}

}  // namespace kg
