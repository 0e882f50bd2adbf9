#include <algorithm>

#include "suite/expression.hpp"
#include "suite/params.hpp"
#include "suite/tensor_builder.hpp"
#include "tensor/limits.hpp"

namespace kg {
namespace {

bool is_literal(Node number) {
  const auto names = number.is_text() ? names_in(number.text()) : std::nullopt;
  return !names || names->empty();
}

Shape read_per_axis(Node list, const Shape& shape, const Params& params) {
  Shape numbers = read_shape(list, params);
  if (numbers.size() != shape.size()) {
    throw InvalidCase(list, fmt::format("expected {} numbers for the shape {} but got {}",
                                        shape.size(), to_string(shape), numbers.size()));
  }
  return numbers;
}

std::vector<int> read_order(Node list, const Shape& shape, const Params& params) {
  Shape axes = read_per_axis(list, shape, params);
  for (int64_t& axis : axes) axis += axis < 0 ? std::ssize(shape) : 0;
  if (!std::ranges::is_permutation(axes, all_axes(shape.size()))) {
    list.fail(fmt::format("expected each axis from 0 to {} once but got {}", shape.size() - 1,
                          to_string(axes)));
  }
  return {axes.begin(), axes.end()};
}

bool span_within_limit(const Layout& layout, int64_t offset) {
  const int64_t most = max_tensor_bytes / code_bytes(layout.dtype);
  int64_t room = most - offset - 1;
  for (size_t axis = 0; axis < layout.rank() && room >= 0; ++axis) {
    const int64_t steps = std::max<int64_t>(layout.shape[axis] - 1, 0);
    const int64_t stride = layout.strides[axis];
    room = stride > most || (steps > 0 && stride > room / steps) ? -1 : room - steps * stride;
  }
  return room >= 0;
}

// Dense strides for `shape` with the axis order and the broadcast axes of `model`.
Shape dense_like(const Layout& model, Shape shape) {
  std::vector<int> order = all_axes(model.rank());
  // An axis of length 1 has the same stride as the axis just outside it.
  std::ranges::stable_sort(order, std::greater<>(), [&](int axis) {
    return std::pair(model.strides[axis], model.shape[axis] > 1);
  });
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (model.strides[axis] == 0) shape[axis] = 1;
  }
  Shape strides = strides_in_order(shape, order);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (model.strides[axis] == 0) strides[axis] = 0;
  }
  return strides;
}

// Padded strides stay while the new shape fits in them, since the padding may be what matters.
Shape refit(const Layout& layout, const Shape& former_shape) {
  const Layout former{layout.dtype, former_shape, layout.strides};
  const Layout stored = former.without_broadcast();
  const bool still_padded = stored.span() > stored.count() && span_within_limit(layout, 0) &&
                            layout.without_broadcast().is_nested();
  return still_padded ? layout.strides : dense_like(former, layout.shape);
}

Shape read_strides(const TensorSource& entry, const Shape& shape, const Params& params) {
  if (entry.restride) return entry.restride->strides;
  if (entry.strides) return read_per_axis(entry.strides, shape, params);
  if (entry.order) return strides_in_order(shape, read_order(entry.order, shape, params));
  return row_major_strides(shape);
}

void check_storage(const TensorSpec& spec, const TensorSource& entry) {
  const Layout& layout = spec.layout;
  const auto refuse = [&](Node place, std::string_view cause) {
    throw InvalidCase(
        place ? place : entry.place,
        fmt::format("{} with shape {}, strides {} and offset {} {}", spec.name,
                    to_string(layout.shape), to_string(layout.strides), spec.offset, cause));
  };
  if (layout.strides.size() != layout.rank()) refuse(entry.strides, "needs one stride an axis");
  if (std::ranges::any_of(layout.strides, [](int64_t stride) { return stride < 0; })) {
    refuse(entry.strides, "has a negative stride");
  }
  if (spec.offset < 0) refuse(entry.offset, "has a negative offset");
  if (spec.offset % 8 * bits_of(layout.dtype) % 8 != 0)
    refuse(entry.offset, "starts within a byte");
  if (!span_within_limit(layout, spec.offset))
    refuse(entry.strides, "spans more than the limit of 2^40 bytes");
  if ((spec.is_written() || spec.quantization) && !layout.is_nested()) {
    refuse(entry.strides, fmt::format("is {}, so its axes may not overlap, interleave or broadcast",
                                      spec.is_written() ? "written" : "quantized"));
  }
}

}  // namespace

Shape read_shape(Node sizes, const Params& params, const Shape* follow) {
  const std::vector<Node> items = sizes.items();
  if (items.size() > max_rank) {
    sizes.fail(fmt::format("a rank of {} is above the limit of {}", items.size(), max_rank));
  }
  Shape shape;
  for (const Node item : items) {
    const int64_t size = work_out_whole(item, params);
    const size_t from_end = items.size() - shape.size();
    const bool follows =
        follow != nullptr && from_end <= follow->size() && size > 1 && is_literal(item);
    shape.push_back(follows ? (*follow)[follow->size() - from_end] : size);
  }
  return shape;
}

int read_axis(Node value, size_t rank, const Params& params) {
  const int64_t axis = work_out_whole(value, params);
  const auto axes = static_cast<int64_t>(rank);
  if (axis < -axes || axis >= axes)
    value.expected(fmt::format("an axis of a tensor of rank {}", rank));
  return static_cast<int>(axis < 0 ? axis + axes : axis);
}

void check_shape(const TensorSpec& spec, Node place) {
  const Shape& shape = spec.layout.shape;
  if (is_complex(spec.layout.dtype) && shape.size() == max_rank)
    throw InvalidCase(place, fmt::format("a complex tensor has at most {} axes", max_rank - 1));
  if (within_limits(spec.layout.dtype, shape)) return;
  const bool negative = std::ranges::any_of(shape, [](int64_t size) { return size < 0; });
  throw InvalidCase(
      place, fmt::format("the shape {} of {} {}", to_string(shape), spec.name,
                         negative ? "has a negative size" : "is beyond the limit of 2^40 bytes"));
}

bool all_literal(Node numbers) { return std::ranges::all_of(numbers.items(), is_literal); }

bool has_literal_strides(const TensorSource& entry) {
  return entry.restride || (entry.strides && all_literal(entry.strides));
}

void lay_out(TensorSpec& spec, const TensorSource& entry, const Params& params) {
  Layout& layout = spec.layout;
  check_shape(spec, entry.shape ? entry.shape : entry.place);
  layout.strides = read_strides(entry, layout.shape, params);
  const std::optional<Shape>& former = entry.strides_made_for;
  if (former && *former != layout.shape && former->size() == layout.rank()) {
    layout.strides = refit(layout, *former);
  }
  if (entry.restride) {
    spec.offset = entry.restride->offset;
  } else if (entry.offset) {
    spec.offset = work_out_whole(entry.offset, params);
  }
  check_storage(spec, entry);
}

}  // namespace kg
