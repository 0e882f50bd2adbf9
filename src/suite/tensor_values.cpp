#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "suite/keys.hpp"
#include "suite/params.hpp"
#include "suite/tensor_builder.hpp"

namespace kg {
namespace {

struct FillKey {
  const char* name;
  Fill::Kind kind;
  const char* form;
};

constexpr auto fill_keys = std::to_array<FillKey>({
    {"normal", Fill::Kind::normal, "[mean, std] with a std of 0 or more"},
    {"uniform", Fill::Kind::uniform, "[low, high] with low no greater than high"},
    {"integers", Fill::Kind::integers, "whole numbers [low, high] with low less than high"},
    {"every", Fill::Kind::every, "[low, high] with low no greater than high"},
    {"constant", Fill::Kind::constant, "one number"},
    {"values", Fill::Kind::values, "a list of at least one number"},
});

// A fill holds doubles. The largest i64 comes back from one, since the conversion saturates.
bool survives_as_double(const Value& value) {
  const auto* whole = std::get_if<int64_t>(&value);
  if (whole == nullptr || *whole == INT64_MAX) return true;
  const auto rounded = static_cast<double>(*whole);
  return rounded < 0x1p63 && static_cast<int64_t>(rounded) == *whole;
}

void read_numbers(Node value, Arithmetic kind, const Params& params, Fill& fill) {
  if (value.is_array()) {
    for (const Node item : value.items()) read_numbers(item, kind, params, fill);
    return;
  }
  const Value number = work_out(value, kind, params);
  if (kind == Arithmetic::whole && !fill.is_random() && !survives_as_double(number)) {
    value.fail(fmt::format(R"(a fill keeps 53 bits, so {} would be rounded; use "file")",
                           to_string(number)));
  }
  fill.numbers.push_back(as_real(number));
}

bool is_whole(double number) { return std::isfinite(number) && std::floor(number) == number; }

bool is_well_formed(const Fill& fill) {
  const std::vector<double>& numbers = fill.numbers;
  if (fill.kind == Fill::Kind::values) return !numbers.empty();
  if (fill.kind == Fill::Kind::constant) return numbers.size() == 1;
  if (fill.kind == Fill::Kind::every) return numbers.size() == 2 && numbers[0] <= numbers[1];
  if (numbers.size() != 2 || !std::isfinite(numbers[1] - numbers[0])) return false;
  if (fill.kind == Fill::Kind::normal) return numbers[1] >= 0;
  if (fill.kind == Fill::Kind::uniform) return numbers[0] <= numbers[1];
  return numbers[0] < numbers[1] && std::ranges::all_of(numbers, is_whole);
}

// Left to saturate, an index or a length would silently become another.
void check_fits_integers(Fill fill, DType dtype, Node place) {
  if (fill.kind == Fill::Kind::integers) fill.numbers[1] -= 1;
  for (const double number : fill.numbers) {
    if (is_whole(number) && number >= lowest(dtype) && number <= info(dtype).largest) continue;
    place.fail(fmt::format("the dtype {} cannot hold {}", name_of(dtype), number));
  }
}

}  // namespace

DType read_dtype(Node value, const Params& params) {
  const auto param = params.find(value.text());
  const auto dtype = parse_dtype(param != params.end() ? to_string(param->second) : value.text());
  if (!dtype) value.fail(unknown_name("dtype", value.text(), names_of(all_dtypes)));
  return *dtype;
}

Fill read_fill(Node fill, const Layout& layout, const Params& params) {
  if (fill.is_text() && lowercase(trim(fill.text())) == "normal") return Fill::normal(0, 1);
  if (!fill.is_object() || fill.members().size() != 1) {
    fill.fail("expected an object with one key: " + join(names_of(fill_keys), ", "));
  }
  const Member member = fill.members()[0];
  const FillKey& key = find_key(fill_keys, member);
  Fill result{key.kind, {}};
  const bool discrete = key.kind != Fill::Kind::normal && key.kind != Fill::Kind::uniform;
  const bool whole = key.kind == Fill::Kind::integers || (discrete && !is_floating(layout.dtype));
  read_numbers(member.value, whole ? Arithmetic::whole : Arithmetic::real, params, result);
  if (key.kind == Fill::Kind::normal && result.numbers.empty()) return Fill::normal(0, 1);

  if (!is_well_formed(result)) {
    // Indices into an empty axis have no range, and none is needed when there are none of them.
    if (layout.count() == 0 && result.numbers.size() == 2) return Fill::constant(0);
    throw InvalidCase(member.value, fmt::format("expected {}", key.form));
  }
  if (discrete && !is_floating(layout.dtype))
    check_fits_integers(result, layout.dtype, member.value);
  return result;
}

}  // namespace kg
