#include "base/secrets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/sha256.hpp"

namespace kg {
namespace {

constexpr size_t shortest_secret = 8;
constexpr size_t long_word = 16;

// The runs of letters, digits and joining marks that are unlikely to be ordinary words.
std::vector<std::string_view> secret_words(std::string_view value) {
  const auto is_joined = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '+';
  };
  std::vector<std::string_view> words;
  while (!value.empty()) {
    const size_t size = std::ranges::find_if_not(value, is_joined) - value.begin();
    const std::string_view word = value.substr(0, size);
    const bool has_digit = word.find_first_of("0123456789") != word.npos;
    if (size >= (has_digit ? shortest_secret : long_word)) words.push_back(word);
    value.remove_prefix(std::min(size + 1, value.size()));
  }
  return words;
}

// Wherever the secret's first `least` characters stand, and as far as the rest follows.
void hide(std::string& text, const std::string& name, std::string_view secret, size_t least) {
  const std::string_view start = secret.substr(0, least);
  std::string hidden;
  size_t done = 0;
  for (size_t at = text.find(start); at != text.npos; at = text.find(start, done)) {
    hidden.append(text, done, at - done).append("${").append(name).append("}");
    const std::string_view rest = std::string_view(text).substr(at);
    done = at + (std::ranges::mismatch(rest, secret).in1 - rest.begin());
  }
  text.replace(0, done, hidden);
}

}  // namespace

std::string digest_of_variable(const std::string& name, const std::string& value) {
  // The prefix keeps it from matching a digest of the same secret that is stored elsewhere.
  return sha256(fmt::format("kernelgate env {}={}", name, value));
}

std::string without_values(std::string text, const Variables& env) {
  for (const auto& [name, value] : env) {
    if (value.size() < shortest_secret) continue;
    hide(text, name, value, value.size());
    // A message may strip, split, escape or cut short a token. A path's parts are common words.
    if (value.starts_with('/')) continue;
    for (const std::string_view word : secret_words(value)) hide(text, name, word, long_word);
  }
  return text;
}

}  // namespace kg
