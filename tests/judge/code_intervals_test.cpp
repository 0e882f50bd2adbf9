#include "judge/code_intervals.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/random.hpp"
#include "model/logical.hpp"
#include "suite/quantized_tensors.hpp"

namespace kg {
namespace {

template <typename T>
T one_of(Random& random, std::initializer_list<T> choices) {
  return std::data(choices)[random.below(std::ssize(choices))];
}

Quantization random_format(Random& random) {
  using enum DType;
  Quantization format{one_of(random, {i8, i4, u4, u8, f4e2m1, f6e2m3, f8e4m3, f8e5m2fnuz}),
                      one_of(random, {f32, f16, bf16, f8e4m3, f8e8m0})};
  if (lowest(format.codes) == 0) format.zeros = one_of(random, {format.codes, f32});
  format.block = {one_of<int64_t>(random, {0, 1, 1, 4}), one_of<int64_t>(random, {0, 16, 32})};
  format.is_swizzled = format.block[0] == 1 && !format.zeros && random.below(2) == 0;
  format.has_global_scale = format.scales == f8e4m3 && random.below(2) == 0;
  return format;
}

// The harness's own quantiser is a careful one.
TEST(CodeIntervals, HoldWhatWasQuantised) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    Random random(seed);
    const Quantization format = random_format(random);
    const Shape shape{1 + random.below(140), 1 + random.below(70)};
    TensorSpec spec{
        .name = "y", .role = Role::output, .layout = Layout::dense(format.codes, shape)};
    spec.quantization = format;
    Problem problem{.tensors = parts_of(spec)};
    problem.tensors.push_back(spec);
    const Fill fill = Fill::normal(one_of(random, {0.0, 3.0}), std::exp2(random.below(12) - 6));
    const Tensor values = make_filled(DType::f32, shape, fill, seed);
    Tensors stored;
    store_values(problem, spec, values, stored);

    const RowView view(shape, {{0}});
    const std::vector<int64_t> rows = view.sample(0);
    const std::vector<Expected> truth = values_from(view, rows, values);
    const JudgedOutput output(spec, judged_values(problem, {}, stored, false));
    RC_ASSERT(output.read(view, rows, truth) == view.read(values, rows));
  }));
}

}  // namespace
}  // namespace kg
