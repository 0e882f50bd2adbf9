#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace kg {

Error system_error(const std::string& what) {
  return {"{}: {}", what, std::generic_category().message(errno)};
}

}  // namespace kg
