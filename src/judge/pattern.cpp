#include "judge/pattern.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace kg {
namespace {

struct Noun {
  std::string one;
  std::string many;
  bool counted_from_the_end;  // "the last 3 rows", against "heads 8 and up"
};

Noun noun_for(const TensorSpec& output, size_t axis) {
  const size_t rank = output.layout.rank();
  std::string one = axis < output.axes.size() ? output.axes[axis] : "";
  if (one.empty() && rank <= 2) one = rank == 1 ? "element" : axis == 0 ? "row" : "column";
  if (one.empty())
    return {fmt::format("axis {} index", axis), fmt::format("axis {} indices", axis), false};
  return {one, one + (one == "batch" ? "es" : "s"), one != "batch" && one != "head"};
}

}  // namespace

std::string element_name(const TensorSpec& tensor, int64_t position) {
  const Shape& shape = tensor.layout.shape;
  return shape.empty() ? tensor.name : tensor.name + to_string(unravel(position, shape));
}

WrongElements::WrongElements(const TensorSpec& output) : output_(output), grid_(output) {
  for (const int64_t size : output.layout.shape) hit_.emplace_back(size);
}

void WrongElements::add(int64_t position) {
  ++count_;
  grid_.add_wrong(position);
  for (size_t axis = hit_.size(); axis-- > 0; position /= output_.layout.shape[axis]) {
    hit_[axis][position % output_.layout.shape[axis]] = true;
  }
}

std::string WrongElements::axis_pattern(size_t axis) const {
  const int64_t size = output_.layout.shape[axis];
  std::vector<int64_t> hits;
  for (int64_t index = 0; index < size; ++index) {
    if (hit_[axis][index]) hits.push_back(index);
  }
  const auto found = std::ssize(hits);
  const double by_chance = std::pow(static_cast<double>(found) / size, count_ - 1);
  if (by_chance > 0.02) return "";

  const Noun noun = noun_for(output_, axis);
  const int64_t first = hits.front();
  const int64_t last = hits.back();
  const bool at_end = last == size - 1;
  if (found == 1) {
    if (at_end && noun.counted_from_the_end) return fmt::format("only the last {}", noun.one);
    return fmt::format("only {} {}", noun.one, first);
  }
  if (last - first + 1 == found) {
    if (first == 0) return fmt::format("only the first {} {}", found, noun.many);
    if (!at_end) return fmt::format("only {} {} to {}", noun.many, first, last);
    if (noun.counted_from_the_end && found <= size / 2)
      return fmt::format("only the last {} {}", found, noun.many);
    return fmt::format("only {} {} and up", noun.many, first);
  }
  const int64_t step = hits[1] - first;
  const bool periodic = found > 2 && std::ranges::all_of(hits, [&](int64_t hit) {
                          return (hit - first) % step == 0;
                        });
  if (periodic && step > 1)
    return fmt::format("only {} {}, {}, {} and so on", noun.many, first, first + step,
                       first + 2 * step);
  return found <= 6 ? fmt::format("only {} {}", noun.many, to_string(hits)) : "";
}

std::string WrongElements::pattern() const {
  std::vector<std::string> parts;
  for (size_t axis = 0; axis < hit_.size() && count_ > 1; ++axis) {
    if (std::string part = axis_pattern(axis); !part.empty()) parts.push_back(std::move(part));
  }
  return join(parts, ", ");
}

ErrorMap WrongElements::map(bool is_checked) const {
  ErrorMap map = grid_.map(is_checked);
  std::vector<std::string> axes;
  axes.reserve(hit_.size());
  for (size_t axis = 0; axis < hit_.size(); ++axis) axes.push_back(noun_for(output_, axis).one);
  if (axes.empty()) return map;
  map.across = axes.back();
  map.down = join(std::span(axes).first(axes.size() - 1), ", ");
  return map;
}

}  // namespace kg
