#include "base/error.hpp"

#include <cerrno>
#include <system_error>

#include "base/text.hpp"

namespace kg {

Error::Error(const std::string& message) : std::runtime_error(abridged(message)) {}

Error system_error(const std::string& what) {
  return {"{}: {}", what, std::generic_category().message(errno)};
}

}  // namespace kg
