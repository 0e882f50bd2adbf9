// What a command is, and how it declares and parses its arguments.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace kg {

// Declares a command's arguments. It hides CLI11, which takes seconds to compile in each file.
// A name without dashes is positional, and required unless its placeholder is in brackets.
class Arguments {
 public:
  virtual ~Arguments() = default;

  virtual void flag(const std::string& names, bool& target, const std::string& help) = 0;
  // `take` gets each value in turn and throws Error on a bad one.
  virtual void option(const std::string& names, const std::string& placeholder,
                      std::function<void(const std::string&)> take, const std::string& help) = 0;
  // The same for one that may repeat, or a positional list of at least one.
  virtual void options(const std::string& names, const std::string& placeholder,
                       std::function<void(const std::string&)> take, const std::string& help) = 0;
};

// Runs a command whose arguments have been parsed, and gives the exit code.
using Action = std::function<int()>;

struct Command {
  const char* task;  // the heading that --help lists it under
  const char* name;
  const char* summary;
  const char* example;
  Action (*declare)(Arguments&);
};

// For `take`: stores the text as it is.
template <typename T>
auto store(T& target) {
  return [&target](const std::string& text) { target = text; };
}

template <typename T>
auto append_to(std::vector<T>& target) {
  return [&target](const std::string& text) { target.emplace_back(text); };
}

// An option that a repro line repeats: it is also added to `given`, quoted for a shell.
void declare_repeated(Arguments& arguments, std::vector<std::string>& given,
                      const std::string& name, const std::string& placeholder,
                      std::function<void(const std::string&)> take, const std::string& help);

// These throw Error unless the whole text is a number in range.
double parse_number(const std::string& text, double least);
int64_t parse_integer(const std::string& text, int64_t least);
double parse_percent(const std::string& text);  // "2" or "2%"

// The index of the choice that the text names, in any letter case; it throws Error if none.
size_t parse_choice(const std::string& text, const std::vector<std::string>& choices);

}  // namespace kg
