// The table of every command, and the entry point that runs one.
#pragma once

#include <span>

#include "cli/command.hpp"

namespace kg {

// In the order that --help lists them.
std::span<const Command> all_commands();

// Runs what follows the program's name, reports any error, and gives the exit code.
int run_command_line(const std::vector<std::string>& words);

}  // namespace kg
