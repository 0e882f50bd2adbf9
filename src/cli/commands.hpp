#pragma once

#include <span>

#include "cli/command.hpp"

namespace kg {

// In the order that --help lists them.
std::span<const Command> all_commands();

}  // namespace kg
