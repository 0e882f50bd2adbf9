// Holds named scalars: a case's params, a kernel's settings, or the facts of an environment.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>

namespace kg {

using Value = std::variant<bool, int64_t, double, std::string>;

// As it appears in a case id: true, 12, 0.5, bf16.
std::string to_string(const Value& value);

// Named scalars. The getters throw Error when the name is absent or of another type.
class Params : public std::map<std::string, Value, std::less<>> {
 public:
  using map::map;

  int64_t integer(std::string_view name) const;
  double number(std::string_view name) const;  // integers and bools too
  bool flag(std::string_view name) const;
  const std::string& text(std::string_view name) const;

  // These params with `others` laid over them.
  Params with(const Params& others) const;
};

// "rows=4,tile=32"
std::string to_string(const Params& params);

}  // namespace kg
