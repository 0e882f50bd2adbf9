// Turns the addresses that a crashed worker has left into a readable stack for the finding. It runs
// in the driver.
#pragma once

#include <string>
#include <string_view>

namespace kg {

// The kernel's own frames, with their source lines, from the stacks in LastWords and from what
// Python's faulthandler has written. Each line starts with a line feed. It may be empty.
std::string describe_stacks(std::string_view stacks, std::string_view python_dump);

}  // namespace kg
