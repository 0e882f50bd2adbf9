#include "suite/params.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "ops/registry.hpp"
#include "suite/expression.hpp"
#include "suite/limits.hpp"
#include "suite/op_catalog.hpp"
#include "tensor/limits.hpp"

namespace kg {
namespace {

using Kind = ParamSpec::Kind;

// Arithmetic names something that is not a number, which may mean that it was only ever text.
class NameError : public NodeError {
 public:
  using NodeError::NodeError;
};

bool is_text(const Value& value) { return std::holds_alternative<std::string>(value); }

std::string shown(const Value& value) {
  return is_text(value) ? json_quote(to_string(value).substr(0, 200)) : to_string(value);
}

template <typename Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

Value evaluate_at(const Given& given, Arithmetic kind, const Lookup& lookup) {
  if (!is_text(given.value)) {
    const auto whole = kind == Arithmetic::whole ? as_whole(given.value) : std::nullopt;
    return whole ? Value(*whole) : given.value;
  }
  const auto cause = [&](const Error& error) {
    return fmt::format("cannot work out {}: {}", shown(given.value), error.what());
  };
  try {
    return evaluate(std::get<std::string>(given.value), kind, lookup);
  } catch (const NodeError&) {
    throw;
  } catch (const ArithmeticError& error) {
    throw InvalidCase(given.place, cause(error));
  } catch (const Error& error) {
    throw NodeError(given.place, cause(error));
  }
}

const Value& number_named(std::string_view name, const Params& params, Node place,
                          const GivenParams& others = {}) {
  const auto found = params.find(name);
  if (found == params.end()) {
    std::vector<std::string> known = keys_of(params);
    for (const auto& other : others) known.push_back(other.first);
    throw NameError(place, unknown_name("param", name, known));
  }
  if (is_text(found->second)) throw NameError(place, fmt::format("{} is text, not a number", name));
  return found->second;
}

std::optional<Value> chosen(const ParamSpec& spec, const Value& value) {
  std::string word = lowercase(trim(to_string(value)));
  if (spec.name == "dtype") {
    const auto dtype = parse_dtype(word);
    return dtype ? std::optional<Value>(std::string(name_of(*dtype))) : std::nullopt;
  }
  if (std::ranges::find(spec.choices, word) != spec.choices.end()) return word;
  return as_flag(value);
}

// The value in the spec's type, if it fits. Arithmetic has been worked out.
std::optional<Value> typed(const ParamSpec& spec, const Value& value) {
  if (spec.kind == Kind::choice) return chosen(spec, value);
  if (spec.kind == Kind::flag) return as_flag(value);
  if (spec.kind == Kind::path || spec.kind == Kind::text) return to_string(value);
  if (std::holds_alternative<bool>(value)) return std::nullopt;
  if (spec.kind == Kind::number) {
    return std::isfinite(as_real(value)) ? std::optional<Value>(as_real(value)) : std::nullopt;
  }
  const auto whole = as_whole(value);
  return whole && *whole >= 0 && *whole <= max_tensor_bytes ? whole : std::nullopt;
}

std::string complaint(const ParamSpec& spec, const Value& value) {
  if (spec.name == "dtype") return unknown_name("dtype", to_string(value), spec.choices);
  const std::string wanted = spec.kind == Kind::choice ? "one of " + join(spec.choices, ", ")
                             : spec.kind == Kind::flag ? "true or false"
                             : spec.kind == Kind::number
                                 ? "a finite number"
                                 : "a whole number from 0 to the limit of 2^40";
  return fmt::format("expected {} to be {} but got {}", spec.name, wanted, shown(value));
}

// Works out params that may name one another, each when it is first needed.
class Resolver {
 public:
  // `outer` holds the values of names that are not given.
  Resolver(const Op& op, const GivenParams& given, const Params& outer)
      : catalog_(catalog_of(op)), given_(given), outer_(outer) {}

  void resolve_as_numbers(const std::set<std::string>& names, Arithmetic kind) {
    for (const std::string& name : names) {
      if (const auto found = given_.find(name); found != given_.end()) resolve(*found, kind);
    }
  }

  TypedParams resolve_all() {
    for (const auto& param : given_) {
      if (catalog_.param(param.first) != nullptr) {
        resolve(param, Arithmetic::real);
      } else if (has_operator_and_name(param.second.value)) {
        resolve_unless_text(param);
      }
    }
    for (const auto& [name, given] : given_) result_.values.try_emplace(name, given.value);
    return std::move(result_);
  }

 private:
  using Param = GivenParams::value_type;

  // Where no type is declared, "n" and "007" stay text, and "2 * n" may be arithmetic.
  static bool has_operator_and_name(const Value& value) {
    const auto* text = std::get_if<std::string>(&value);
    if (text == nullptr || text->find_first_of("+-*/%(") == std::string::npos) return false;
    const auto names = names_in(*text);
    return names && !names->empty();
  }

  void resolve_unless_text(const Param& param) {
    try {
      resolve(param, Arithmetic::real);
    } catch (const NameError&) {
      result_.values[param.first] = param.second.value;
    }
  }

  void resolve(const Param& param, Arithmetic kind) {
    const auto& [name, given] = param;
    if (result_.values.contains(name)) return;
    const ParamSpec* spec = catalog_.param(name);
    if (spec != nullptr) kind = spec->kind == Kind::number ? Arithmetic::real : Arithmetic::whole;
    const bool is_word = spec != nullptr && spec->kind != Kind::size &&
                         spec->kind != Kind::integer && spec->kind != Kind::number;
    Value value = given.value;
    try {
      if (!is_word) value = calculate(param, kind);
    } catch (const InvalidCase& error) {
      reject(error, false);
      result_.values[name] = value;
      return;
    }
    const std::optional<Value> fitting = spec != nullptr ? typed(*spec, value) : value;
    if (!fitting) {
      reject({given.place, complaint(*spec, value)}, spec->kind != Kind::size && name != "dtype");
    }
    result_.values[name] = fitting.value_or(value);
  }

  Value calculate(const Param& param, Arithmetic kind) {
    const size_t depth = pending_.size();
    if (depth == max_arithmetic_depth) {
      param.second.place.fail(fmt::format("params name params deeper than the limit of {}", depth));
    }
    pending_.push_back(param.first);
    const auto lookup = [&](std::string_view name) {
      return number(name, kind, param.second.place);
    };
    try {
      Value value = evaluate_at(param.second, kind, lookup);
      pending_.resize(depth);
      return value;
    } catch (const Error&) {
      pending_.resize(depth);
      throw;
    }
  }

  Value number(std::string_view name, Arithmetic kind, Node place) {
    const auto found = given_.find(name);
    const bool is_pending = std::ranges::find(pending_, name) != pending_.end();
    if (is_pending && !outer_.contains(name)) {
      throw NameError(place, fmt::format("{} is defined by way of itself", name));
    }
    if (found == given_.end() || is_pending) return number_named(name, outer_, place, given_);
    const auto* text = std::get_if<std::string>(&found->second.value);
    if (text == nullptr || names_in(*text)) resolve(*found, kind);
    if (!result_.buildable && result_.invalid) throw InvalidCase(*result_.invalid);
    if (!result_.values.contains(name))
      throw NameError(place, fmt::format("{} is text, not a number", name));
    return number_named(name, result_.values, place);
  }

  void reject(const InvalidCase& error, bool buildable) {
    if (!result_.invalid || (result_.buildable && !buildable)) result_.invalid = error;
    result_.buildable = result_.buildable && buildable;
  }

  const OpCatalog& catalog_;
  const GivenParams& given_;
  const Params& outer_;
  TypedParams result_;
  std::vector<std::string_view> pending_;
};

void check_known(const Op& op, const GivenParams& given) {
  const OpCatalog& catalog = catalog_of(op);
  for (const auto& [name, param] : given) {
    if (is_custom(op) || catalog.param(name) != nullptr) continue;
    param.place.fail(fmt::format(
        "{} (One that only a kernel reads goes in that kernel's own \"params\".)",
        unknown_name(fmt::format("{} param", op.name()), name, names_of(catalog.params))));
  }
}

}  // namespace

TypedParams type_params(const CaseSource& source, const GivenParams& point) {
  GivenParams given = point;
  given.insert(source.params.begin(), source.params.end());
  check_known(*source.op, given);

  const std::vector<ParamSpec>& specs = catalog_of(*source.op).params;
  Params fallbacks;
  for (const ParamSpec& spec : specs) {
    if (spec.fallback && !given.contains(spec.name)) fallbacks[spec.name] = *spec.fallback;
  }
  Resolver resolver(*source.op, given, fallbacks);
  resolver.resolve_as_numbers(source.size_params, Arithmetic::whole);
  resolver.resolve_as_numbers(source.number_params, Arithmetic::real);
  TypedParams result = resolver.resolve_all();
  result.values.merge(fallbacks);

  for (const ParamSpec& spec : specs) {
    if (!result.buildable || !spec.required() || given.contains(spec.name)) continue;
    result.invalid.emplace(source.place,
                           fmt::format("{} needs the param \"{}\"", source.op->name(), spec.name));
    result.buildable = false;
  }
  return result;
}

std::string canonical_text(const Op& op, const std::string& name, const Given& given) {
  return to_string(kernel_params(op, {{name, given}}, {}).at(name));
}

Params kernel_params(const Op& op, const GivenParams& given, const Params& case_params) {
  TypedParams result = Resolver(op, given, case_params).resolve_all();
  if (result.invalid) throw InvalidCase(*result.invalid);
  return std::move(result.values);
}

Value work_out(const Given& given, Arithmetic kind, const Params& params) {
  return evaluate_at(
      given, kind, [&](std::string_view name) { return number_named(name, params, given.place); });
}

Value work_out(Node number, Arithmetic kind, const Params& params) {
  if (number.is_array() || number.is_object() || number.is_null())
    number.expected("a number or arithmetic");
  return work_out({number.scalar(), number}, kind, params);
}

int64_t work_out_whole(Node number, const Params& params) {
  const Value value = work_out(number, Arithmetic::whole, params);
  const auto whole = as_whole(value);
  if (!whole) number.fail("expected a whole number that fits 64 bits but got " + to_string(value));
  return *whole;
}

}  // namespace kg
