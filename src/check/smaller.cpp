#include "check/smaller.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "check/neighbours.hpp"
#include "ops/custom.hpp"
#include "ops/registry.hpp"
#include "suite/quantized_tensors.hpp"
#include "suite/sequence.hpp"

namespace kg {
namespace {

// About half, in whole tiles and with the same tail, since a kernel may count on either.
int64_t halved(int64_t size, bool keeps_a_tile) {
  constexpr int64_t tile = 128;
  return size >= 2 * tile             ? size / tile / 2 * tile + size % tile
         : size < 64 || !keeps_a_tile ? size / 2
                                      : size;
}

// Every axis of one length gets another, as do the indices that range over it.
std::optional<Case> with_length(Case one, int64_t from, int64_t to) {
  for (TensorSpec& spec : one.problem.tensors) {
    Layout& layout = spec.layout;
    if (spec.fill.kind == Fill::Kind::integers && spec.fill.numbers[1] == static_cast<double>(from))
      spec.fill.numbers[1] = std::max(static_cast<double>(to), spec.fill.numbers[0] + 1);
    Shape shape = layout.shape;
    std::ranges::replace(shape, from, to);
    if (!spec.part_of.empty() && !shape.empty()) {
      const TensorSpec& owner = one.problem.tensor(spec.part_of);
      shape = owner.quantization.value().scales_shape(owner.layout.shape);
    }
    if (shape == layout.shape) continue;
    if (spec.file) return std::nullopt;
    layout.shape = shape;
    const std::vector<int> order = layout.storage_order();
    int64_t step = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      if (layout.strides[*axis] != 0)
        layout.strides[*axis] = std::exchange(step, step * layout.shape[*axis]);
    }
  }
  one.problem.params = one.problem.params.with(block_params(one.problem.tensors));
  return one;
}

// What can be made smaller: a param, or in a case with none, a length that its shapes spell out.
struct Size {
  std::string name;
  int64_t value;
  bool is_param;
};

std::vector<Size> sizes_of(const Case& one) {
  std::vector<Size> sizes;
  for (const std::string& name : size_params(one))
    sizes.push_back({name, one.problem.params.integer(name), true});
  if (!sizes.empty()) return sizes;
  for (const TensorSpec& spec : one.problem.tensors) {
    if (!spec.part_of.empty()) continue;
    for (const int64_t length : spec.layout.shape) {
      if (std::ranges::count(sizes, length, &Size::value) == 0)
        sizes.push_back({std::to_string(length), length, false});
    }
  }
  return sizes;
}

std::optional<SmallerCase> smaller_case(const Case& one, bool keeps_a_tile) {
  Case smaller = one;
  std::vector<Size> sizes = sizes_of(one);
  std::map<std::string, std::string> changes;
  // The last axis is the one most often summed, and its tiles are where faults lie.
  const auto urgency = [&](const Size& size) {
    const bool is_last = std::ranges::any_of(smaller.problem.tensors, [&](const TensorSpec& spec) {
      return spec.layout.rank() > 1 && spec.layout.shape.back() == size.value;
    });
    return is_last ? size.value / (keeps_a_tile ? 8 : 1024) : size.value;
  };
  while (elements_of(smaller.problem) > most_measured_elements / 2 && !sizes.empty()) {
    const auto size = std::ranges::max_element(sizes, {}, urgency);
    int64_t next = one.rule_for(size->name).raised(halved(size->value, keeps_a_tile));
    // Lengths that differ must stay apart.
    if (!size->is_param && std::ranges::count(sizes, next, &Size::value) > 0)
      next = next >= 256 ? next + 128 : size->value;
    std::optional<Case> built;
    if (next > 1 && next < size->value) {
      built = size->is_param ? Neighbour{{{size->name, next}}}.build(smaller)
                             : with_length(smaller, size->value, next);
    }
    if (!built) {
      sizes.erase(size);
      continue;
    }
    smaller = std::move(*built);
    size->value = next;
    changes[size->name] = size->is_param ? fmt::format("{}={}", size->name, next)
                                         : fmt::format("length {} for {}", next, size->name);
  }
  if (2 * elements_of(smaller.problem) > elements_of(one.problem)) return std::nullopt;
  std::vector<std::string> words;
  words.reserve(changes.size());
  for (const auto& change : changes) words.push_back(change.second);
  return SmallerCase{std::move(smaller), join(words, ", ")};
}

}  // namespace

std::vector<SmallerCase> smaller_cases(const Case& one) {
  std::vector<SmallerCase> all;
  if (!is_custom(*one.problem.op) || is_sequence(one) || one.expect_error ||
      elements_of(one.problem) <= most_measured_elements)
    return all;
  // The second keeps lengths to steps of 128, for a kernel that does not get the first right.
  for (const bool keeps_a_tile : {false, true}) {
    std::optional<SmallerCase> smaller = smaller_case(one, keeps_a_tile);
    if (smaller && (all.empty() || all.back().name != smaller->name))
      all.push_back(std::move(*smaller));
  }
  return all;
}

}  // namespace kg
