// Defines the exception for mistakes that the user can mend. A kernel's fault is never one of
// these: it is an Observation.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace kg {

// Bad usage, a bad file or a kernel that does not load: shown to the user as it is, with exit 2.
class Error : public std::runtime_error {
 public:
  // The message is abridged, since it may quote any amount of the user's text.
  explicit Error(const std::string& message);
  template <typename First, typename... Rest>
  Error(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest)
      : Error(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...)) {}
};

// "WHAT: " and the text of errno.
Error system_error(const std::string& what);

}  // namespace kg
