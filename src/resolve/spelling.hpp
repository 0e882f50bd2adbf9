// Parses the text by which a case names a kernel, such as "flash.cpp:attention@main".
#pragma once

#include <string>
#include <string_view>

namespace kg {

// TARGET:SYMBOL@REVISION, taken apart.
struct Spelling {
  std::string target;  // "builtin", a file or a module
  std::string symbol;
  std::string revision;  // empty for the work tree
};

// The target may hold colons and '@' of its own. Throws Error when no symbol is named.
Spelling parse_spelling(std::string_view text);

// The same kernel at another revision.
std::string at_revision(std::string_view text, std::string_view revision);

// Identifiers joined by dots, as a symbol or a Python module is named.
bool is_dotted_name(std::string_view text);

}  // namespace kg
