#include "tensor/difference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/parallel.hpp"
#include "tensor/convert.hpp"
#include "tensor/simd_targets.hpp"

#ifndef KERNELGATE_DIFFERENCE_SUMS  // Highway includes this file once for each target
#define KERNELGATE_DIFFERENCE_SUMS
namespace kg {

// Sums run in this many lanes whatever the vector width, so their rounding never varies.
constexpr size_t sum_lanes = 16;

struct BlockSums {
  double squared_error;
  double squared_b;
  double max_abs;
  double beyond_rtol;      // the largest |a - b| - rtol * |b|
  double beyond_rounding;  // the largest |a - b| - rounding * |b|
};

}  // namespace kg
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/difference.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kg::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
BlockSums sum_block(const T* a, const T* b, size_t count, T rtol, T rounding) {
  const hn::CappedTag<T, sum_lanes> d;
  T errors[sum_lanes];
  T norms[sum_lanes];
  auto max_abs = hn::Zero(d);
  auto beyond_rtol = hn::Zero(d);
  auto beyond_rounding = hn::Zero(d);
  for (size_t lane = 0; lane < sum_lanes; lane += hn::Lanes(d)) {
    auto error = hn::Zero(d);
    auto norm = hn::Zero(d);
    for (size_t i = lane; i < count; i += sum_lanes) {
      const auto right = hn::LoadU(d, b + i);
      const auto size = hn::Abs(right);
      const auto gap = hn::Abs(hn::Sub(hn::LoadU(d, a + i), right));
      error = hn::Add(error, hn::Mul(gap, gap));
      norm = hn::Add(norm, hn::Mul(size, size));
      max_abs = hn::Max(max_abs, gap);
      beyond_rtol = hn::Max(beyond_rtol, hn::Sub(gap, hn::Mul(hn::Set(d, rtol), size)));
      beyond_rounding = hn::Max(beyond_rounding, hn::Sub(gap, hn::Mul(hn::Set(d, rounding), size)));
    }
    hn::StoreU(error, d, errors + lane);
    hn::StoreU(norm, d, norms + lane);
  }
  for (size_t half = sum_lanes / 2; half > 0; half /= 2) {
    for (size_t lane = 0; lane < half; ++lane) {
      errors[lane] += errors[lane + half];
      norms[lane] += norms[lane + half];
    }
  }
  return {errors[0], norms[0], hn::GetLane(hn::MaxOfLanes(d, max_abs)),
          hn::GetLane(hn::MaxOfLanes(d, beyond_rtol)),
          hn::GetLane(hn::MaxOfLanes(d, beyond_rounding))};
}

BlockSums sum_floats(const float* a, const float* b, size_t count, float rtol, float rounding) {
  return sum_block(a, b, count, rtol, rounding);
}

}  // namespace kg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kg {

HWY_EXPORT(sum_floats);

namespace {

constexpr int64_t block = 1024;

struct BlockDifference {
  Difference difference;
  double suspicion = 0;  // the largest gap beyond rounding, over the block's typical size
};

bool agree(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

class BlockComparer {
 public:
  BlockComparer(const Tensor& a, const Tensor& b, const Closeness& closeness)
      : a_(a), b_(b), closeness_(closeness), rounding_(4 * roundoff(a.dtype())) {}

  BlockDifference compare(int64_t at) const {
    if (fits_float(a_.dtype()) && fits_float(b_.dtype())) {
      const BlockSums sums = sum_as_floats(at);
      // Infinities, NaNs and squares that leave a float's range need the careful path.
      if (std::isfinite(sums.squared_error + sums.squared_b) && sums.squared_b > 1e-20) {
        return {
            {sums.squared_error, sums.squared_b, sums.max_abs, sums.beyond_rtol <= closeness_.atol},
            sums.beyond_rounding / std::sqrt(sums.squared_b / length(at))};
      }
    }
    return compare_carefully(at).first;
  }

  // In doubles; also gives the position of the worst element.
  std::pair<BlockDifference, int64_t> compare_carefully(int64_t at) const {
    std::array<double, block> a;
    std::array<double, block> b;
    const int64_t count = length(at);
    a_.read(at, std::span(a.data(), count));
    b_.read(at, std::span(b.data(), count));
    Difference difference;
    double worst = 0;
    int64_t worst_at = at;
    for (int64_t i = 0; i < count; ++i) {
      difference.add(a[i], b[i], closeness_);
      if (agree(a[i], b[i])) continue;
      const double gap = std::abs(a[i] - b[i]);
      const double beyond = std::isfinite(gap) ? gap - rounding_ * std::abs(b[i]) : INFINITY;
      if (beyond > worst) std::tie(worst, worst_at) = std::pair(beyond, at + i);
    }
    const double suspicion = worst > 0 ? worst / std::sqrt(difference.squared_b / count) : 0;
    return {{difference, std::isnan(suspicion) ? INFINITY : suspicion}, worst_at};
  }

 private:
  int64_t length(int64_t at) const { return std::min(block, count_ - at); }

  BlockSums sum_as_floats(int64_t at) const {
    alignas(64) std::array<std::byte, block * sizeof(float)> scratch;
    alignas(64) std::array<float, block> a;
    alignas(64) std::array<float, block> b;
    const int64_t count = length(at);
    const size_t padded = (count + sum_lanes - 1) / sum_lanes * sum_lanes;
    for (const auto& [tensor, values] : {std::pair(&a_, a.data()), std::pair(&b_, b.data())}) {
      decode(tensor->dtype(), tensor->codes(at, count, scratch.data()), std::span(values, count));
      std::fill(values + count, values + padded, 0.0F);
    }
    return HWY_DYNAMIC_DISPATCH(sum_floats)(a.data(), b.data(), padded, closeness_.rtol, rounding_);
  }

  const Tensor& a_;
  const Tensor& b_;
  Closeness closeness_;
  double rounding_;  // two right kernels may differ by a couple of last places
  int64_t count_ = a_.count();
};

}  // namespace

bool is_close(double a, double b, const Closeness& closeness) {
  const double gap = std::abs(a - b);
  return std::isfinite(gap) ? gap <= closeness.atol + closeness.rtol * std::abs(b) : agree(a, b);
}

void Difference::add(double a, double b, const Closeness& closeness) {
  const double gap = std::abs(a - b);
  allclose = allclose && is_close(a, b, closeness);
  if (std::isfinite(gap)) {
    squared_error += gap * gap;
    squared_b += b * b;
  } else if (!std::isfinite(a) && a != b) {
    finite = false;
  }
  if (!agree(a, b) && !std::isnan(max_abs) && !(gap <= max_abs)) max_abs = gap;
}

void Difference::merge(const Difference& other) {
  squared_error += other.squared_error;
  squared_b += other.squared_b;
  if (!std::isnan(max_abs) && !(other.max_abs <= max_abs)) max_abs = other.max_abs;
  allclose = allclose && other.allclose;
  finite = finite && other.finite;
}

double Difference::relative_l2() const {
  if (!std::isfinite(max_abs)) return max_abs;
  return squared_error == 0 ? 0 : std::sqrt(squared_error / squared_b);
}

TensorDifference compare(const Tensor& a, const Tensor& b, const Closeness& closeness,
                         size_t max_suspects) {
  const BlockComparer comparer(a, b, closeness);
  std::vector<BlockDifference> blocks((a.count() + block - 1) / block);
  parallel_for(std::ssize(blocks), 128, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) blocks[i] = comparer.compare(i * block);
  });

  TensorDifference result;
  std::vector<std::pair<double, int64_t>> ranked;
  for (int64_t i = 0; i < std::ssize(blocks); ++i) {
    result.total.merge(blocks[i].difference);
    if (max_suspects > 0 && blocks[i].suspicion > 0) ranked.emplace_back(-blocks[i].suspicion, i);
  }
  const auto last = ranked.begin() + std::min(max_suspects, ranked.size());
  std::partial_sort(ranked.begin(), last, ranked.end());
  for (auto entry = ranked.begin(); entry != last; ++entry) {
    result.suspects.push_back(comparer.compare_carefully(entry->second * block).second);
  }
  return result;
}

}  // namespace kg
#endif
