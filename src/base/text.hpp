// Holds the string helpers that many folders need: splitting, globs, suggestions for a misspelt
// name, and shell quoting.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kg {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);
std::string join(std::span<const std::string> parts, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);

// The known name that the fewest edits reach; empty only when `known` is.
std::string nearest(std::string_view name, std::span<const std::string> known);

// Without the middle of each very long line, and of a very long text: a compiler's first words
// matter most, and a build's last.
std::string abridged(std::string_view text);

// `*` and `?` match, and a backslash before one of them or before another backslash makes it
// literal. Everything else, brackets included, is literal.
bool glob_matches(std::string_view pattern, std::string_view text);
// Whether one of them does, or there is none.
bool any_glob_matches(std::span<const std::string> patterns, std::string_view text);
// The pattern that matches this text alone.
std::string glob_for(std::string_view text);

// A commit's whole hash, or a digest.
bool is_hash(std::string_view text);
// One of those as people read it. Any other text stays whole.
std::string short_hash(std::string_view text);

// One word for a POSIX shell, quoted only where it has to be.
std::string shell_quote(std::string_view word);

}  // namespace kg
