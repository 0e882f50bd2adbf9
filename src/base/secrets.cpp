#include "base/secrets.hpp"

#include <fmt/format.h>

#include "base/sha256.hpp"

namespace kg {

std::string digest_of_variable(const std::string& name, const std::string& value) {
  // The prefix keeps it from matching a digest of the same secret that is stored elsewhere.
  return sha256(fmt::format("kernelgate env {}={}", name, value));
}

std::string without_values(std::string text, const Variables& env) {
  constexpr size_t shortest = 8;
  for (const auto& [name, value] : env) {
    if (value.size() < shortest) continue;
    std::string hidden;
    size_t done = 0;
    for (size_t at = text.find(value); at != text.npos; at = text.find(value, done)) {
      hidden.append(text, done, at - done).append("${").append(name).append("}");
      done = at + value.size();
    }
    text.replace(0, done, hidden);
  }
  return text;
}

}  // namespace kg
