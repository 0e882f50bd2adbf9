#include "base/text.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace kg {
namespace {

// Swapping two neighbours counts as one edit, since it is the commonest slip.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> current(b.size() + 1);
  std::iota(current.begin(), current.end(), size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(current);
    current[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      current[j] = std::min({replace, previous[j] + 1, current[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], older[j - 2] + 1);
      }
    }
  }
  return current.back();
}

constexpr std::string_view glob_specials = "*?\\";

// Cut between words where there are any near, and always between characters.
std::string without_middle(std::string_view text, size_t each_end, std::string_view mark) {
  if (text.size() <= 2 * each_end + mark.size()) return std::string(text);
  const auto cut_near = [&](size_t at, int step) {
    for (size_t tried = 0, i = at; tried < each_end / 4; ++tried, i += step) {
      if (text[i] == ' ' || text[i] == '\n') return i;
    }
    for (int left = 3; left > 0 && (text[at] & 0xC0) == 0x80; --left) at += step;
    return at;
  };
  std::string kept(text.substr(0, cut_near(each_end, -1)));
  return kept.append(mark).append(text.substr(cut_near(text.size() - each_end, 1)));
}

}  // namespace

std::string abridged(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = without_middle(line, 400, " [...]");
  return without_middle(join(lines, "\n"), 2500, "\n[...]\n");
}

std::string lowercase(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lowered;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < parts.size(); ++i) joined.append(i > 0 ? separator : "").append(parts[i]);
  return joined;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (;;) {
    const size_t end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string nearest(std::string_view name, std::span<const std::string> known) {
  const std::string wanted = lowercase(name.substr(0, 256));
  const auto best = std::ranges::min_element(
      known, {}, [&](const std::string& other) { return edit_distance(wanted, lowercase(other)); });
  return best == known.end() ? "" : *best;
}

bool glob_matches(std::string_view pattern, std::string_view text) {
  size_t p = 0;
  size_t t = 0;
  size_t star = std::string_view::npos;
  size_t resume = 0;
  while (t < text.size()) {
    const bool escaped = p + 1 < pattern.size() && pattern[p] == '\\' &&
                         glob_specials.find(pattern[p + 1]) != std::string_view::npos;
    if (p < pattern.size() && pattern[p] == '*') {
      star = p++;
      resume = t;
    } else if (escaped && pattern[p + 1] == text[t]) {
      p += 2;
      ++t;
    } else if (!escaped && p < pattern.size() && (pattern[p] == '?' || pattern[p] == text[t])) {
      ++t;
      // `?` takes a whole UTF-8 character.
      while (pattern[p] == '?' && t < text.size() && (text[t] & 0xC0) == 0x80) ++t;
      ++p;
    } else if (star != std::string_view::npos) {
      p = star + 1;
      t = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

bool any_glob_matches(std::span<const std::string> patterns, std::string_view text) {
  const auto matches = [&](const std::string& pattern) { return glob_matches(pattern, text); };
  return patterns.empty() || std::ranges::any_of(patterns, matches);
}

std::string glob_for(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (glob_specials.find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

bool is_hash(std::string_view text) {
  return text.size() >= 40 && text.find_first_not_of("0123456789abcdef") == text.npos;
}

std::string short_hash(std::string_view text) {
  return std::string(is_hash(text) ? text.substr(0, 12) : text);
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=./:,@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  return "'" + join(split(word, '\''), "'\\''") + "'";
}

}  // namespace kg
