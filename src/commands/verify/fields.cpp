#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "commands/verify/steps.hpp"

namespace kg {
namespace {

using Field = std::optional<Node>;

// Another processor's vector code may round a sum's last digits otherwise. Smaller edits still
// change the figures' digest.
constexpr double rounding = 1e-7;

bool same_scalar(const Node& a, const Node& b) {
  const auto [x, y] = std::pair(a.try_number(), b.try_number());
  if (!x || !y)
    return lowercase(trim(to_string(a.scalar_or_json()))) ==
           lowercase(trim(to_string(b.scalar_or_json())));
  if (*x == *y || (std::isnan(*x) && std::isnan(*y))) return true;
  return !std::holds_alternative<int64_t>(b.scalar_or_json()) && std::isfinite(*y) &&
         std::abs(*x - *y) <= rounding * std::abs(*y);
}

std::string shown(const Field& field) { return field ? shortened(field->dump(), 200) : "nothing"; }

class Comparer {
 public:
  explicit Comparer(Disagreements& found) : found_(found) {}

  void members(const std::string& prefix, const std::array<Field, 3>& objects,
               std::string_view skipped = "") {
    std::map<std::string_view, std::array<Field, 3>> by_key;
    for (size_t i = 0; i < objects.size(); ++i) {
      const Field& object = objects[i];
      if (!object || !object->is_object()) continue;
      for (const auto& [key, value] : object->members()) {
        if (key != skipped && !value.is_null()) by_key[key][i] = value;
      }
    }
    for (const auto& [key, fields] : by_key) value(prefix + std::string(key), fields);
  }

 private:
  void value(const std::string& path, const std::array<Field, 3>& fields) {
    const auto& [written, understood, recomputed] = fields;
    if (!understood && !recomputed) return;  // a later release's
    const Field& claimed = written ? written : understood;
    if (claimed && recomputed) {
      if (claimed->is_object() && recomputed->is_object()) return members(path + ".", fields);
      if (claimed->is_array() && recomputed->is_array()) {
        if (same_count_of_items(path, {claimed, understood, recomputed})) return;
      } else if (same_scalar(*claimed, *recomputed)) {
        return;
      }
    }
    found_.push_back({path, fmt::format("the report has {}\nrecomputing gives {}", shown(claimed),
                                        shown(recomputed))});
  }

  // If so, it compares them.
  bool same_count_of_items(const std::string& path, const std::array<Field, 3>& arrays) {
    std::array<std::vector<Node>, 3> items;
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (const Field& array = arrays[i]; array && array->is_array()) items[i] = array->items();
    }
    const auto& [written, understood, recomputed] = items;
    if (written.size() != recomputed.size()) return false;
    for (size_t i = 0; i < written.size(); ++i) {
      value(fmt::format("{}.{}", path, i),
            {written[i], i < understood.size() ? Field(understood[i]) : Field(), recomputed[i]});
    }
    return true;
  }

  Disagreements& found_;
};

}  // namespace

void compare_fields(const Node& written, const Node& understood, const Node& recomputed,
                    Disagreements& found, std::string_view skipped) {
  Comparer(found).members("", {written, understood, recomputed}, skipped);
}

}  // namespace kg
