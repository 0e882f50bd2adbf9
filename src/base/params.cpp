#include "base/params.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace kg {
namespace {

const Value& lookup(const Params& params, std::string_view name) {
  const auto found = params.find(name);
  if (found == params.end()) throw Error("the param \"{}\" is missing", name);
  return found->second;
}

template <typename T>
const T& typed(const Params& params, std::string_view name, std::string_view expected) {
  const Value& value = lookup(params, name);
  if (const T* held = std::get_if<T>(&value)) return *held;
  throw Error("the param \"{}\": expected {} but got {}", name, expected, to_string(value));
}

}  // namespace

std::string to_string(const Value& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

std::string to_string(const Params& params) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : params) parts.push_back(name + "=" + to_string(value));
  return join(parts, ",");
}

int64_t Params::integer(std::string_view name) const {
  return typed<int64_t>(*this, name, "a whole number");
}

double Params::number(std::string_view name) const {
  const Value& value = lookup(*this, name);
  if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? 1 : 0;
  return typed<double>(*this, name, "a number");
}

bool Params::flag(std::string_view name) const { return typed<bool>(*this, name, "true or false"); }

const std::string& Params::text(std::string_view name) const {
  return typed<std::string>(*this, name, "text");
}

Params Params::with(const Params& others) const {
  Params merged = *this;
  for (const auto& [name, value] : others) merged[name] = value;
  return merged;
}

}  // namespace kg
