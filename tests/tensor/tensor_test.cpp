#include "tensor/tensor.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.hpp"
#include "base/sha256.hpp"
#include "tensor/fill.hpp"
#include "tensor/slice.hpp"

namespace kg {
namespace {

// The same values with the axes stored in a random order, and with gaps.
Tensor scattered(const Tensor& values, Random& random) {
  std::vector<int> order(values.layout.rank());
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random.below(i)]);
  Shape padded = values.shape();
  for (int64_t& size : padded) size += random.below(3);
  Layout layout{values.dtype(), values.shape(), strides_in_order(padded, order)};
  const int64_t step = 1 + random.below(2);
  for (int64_t& stride : layout.strides) stride *= step;
  Tensor result = Tensor::allocate(layout.dtype, {layout.span()}).viewed_as(layout);
  copy(values, result);
  return result;
}

TEST(Tensor, LayoutChangesNeitherValuesNorDigest) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    Random random(seed);
    Shape shape(random.below(5));
    for (int64_t& size : shape) size = 1 + random.below(random.below(4) == 0 ? 40 : 5);
    const DType dtype = all_dtypes[random.below(all_dtypes.size())].dtype;
    const Tensor dense = make_filled(dtype, shape, Fill::default_for(dtype), seed);
    const Tensor other = scattered(dense, random);
    RC_ASSERT(other.values() == dense.values());
    RC_ASSERT(same_bits(other, dense));
    RC_ASSERT(sha256(other) == sha256(std::string_view(reinterpret_cast<const char*>(dense.data),
                                                       dense.layout.bytes())));

    const int64_t position = random.below(dense.count());
    other.write(position, std::array{dense.at(position) == 1 ? 0.0 : 1.0});
    RC_ASSERT(!same_bits(other, dense));
    RC_ASSERT(!same_bits(dense, other));
  }));
}

TEST(Tensor, ASliceOfPackedElementsLeavesItsNeighbours) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    Random random(seed);
    const DType dtype = random.below(2) == 0 ? DType::i4 : DType::f6e2m3;
    const Shape shape{1 + random.below(5), 1 + random.below(9)};
    const Tensor whole = make_filled(dtype, shape, Fill::default_for(dtype), seed);
    std::vector<double> wanted = whole.values();
    const int64_t column = random.below(shape[1]);
    for (int64_t row = 0; row < shape[0]; ++row) wanted[row * shape[1] + column] = -3;
    copy(make_filled(dtype, {shape[0], 1}, Fill::constant(-3), 0), slice(whole, 1, column, 1));
    RC_ASSERT(whole.values() == wanted);
  }));
}

TEST(Fill, NormalValuesHaveTheirMomentsAndNoNeighbourlyLikeness) {
  const std::vector<double> values =
      make_filled(DType::f32, {1 << 20}, Fill::normal(0, 1), 7).values();
  const auto mean_of = [&](auto term) {
    double sum = 0;
    for (size_t i = 2048; i < values.size(); ++i) sum += term(i);
    return sum / static_cast<double>(values.size() - 2048);
  };
  EXPECT_NEAR(mean_of([&](size_t i) { return values[i]; }), 0, 0.004);
  EXPECT_NEAR(mean_of([&](size_t i) { return std::pow(values[i], 2); }), 1, 0.006);
  EXPECT_NEAR(mean_of([&](size_t i) { return std::pow(values[i], 4); }), 3, 0.04);
  for (const size_t lag : {1, 16, 2048})
    EXPECT_NEAR(mean_of([&](size_t i) { return values[i] * values[i - lag]; }), 0, 0.004);
}

TEST(Fill, DependsOnTheSeed) {
  const auto digest = [](uint64_t seed) {
    return sha256(make_filled(DType::bf16, {300, 1000}, Fill::normal(0, 1), seed));
  };
  EXPECT_EQ(digest(1), digest(1));
  EXPECT_NE(digest(1), digest(2));
}

TEST(Fill, IntegersReachTheLowEndAndNeverTheHighOne) {
  const auto [least, most] =
      std::ranges::minmax(make_filled(DType::i32, {5000}, Fill::integers(-2, 3), 0).values());
  EXPECT_EQ(least, -2);
  EXPECT_EQ(most, 2);
}

}  // namespace
}  // namespace kg
