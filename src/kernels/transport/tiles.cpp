#include "kernels/transport/tiles.hpp"

#include <tuple>

#include "kernels/fast/targets.hpp"
#include "kernels/support/math.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transport/tiles.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kg::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// One vector of points, and its scores against one block of the other cloud at a time.
template <class T>
class Tile {
 public:
  static constexpr hn::ScalableTag<T> tag{};
  static constexpr int64_t lanes = hn::MaxLanes(tag);
  static constexpr int64_t block = 128;  // its scores stay in the first cache
  using Vector = hn::Vec<decltype(tag)>;

  explicit Tile(const Stream<T>& stream) : stream_(stream), coordinates_(stream.d * lanes) {}

  // Lanes past the last point repeat it.
  int64_t point_in(int64_t lane) const { return std::min(first_ + lane, stream_.count - 1); }
  int64_t used_lanes() const { return std::min(lanes, stream_.count - first_); }
  Vector coordinate(int64_t k) const { return hn::LoadU(tag, coordinates_.data() + k * lanes); }
  Vector at(int64_t j) const { return hn::Load(tag, scores_ + j * lanes); }
  void set(int64_t j, Vector values) { hn::Store(values, tag, scores_ + j * lanes); }

  void move_to(int64_t first) {
    first_ = first;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      for (int64_t k = 0; k < stream_.d; ++k)
        coordinates_[k * lanes + lane] = stream_.points[point_in(lane) * stream_.d + k];
    }
  }

  // Returns the largest scores.
  Vector score(int64_t first_other, int64_t count) {
    constexpr int at_once = 8;  // enough sums in flight to hide their latency
    Vector largest = hn::Set(tag, minus_infinity<T>);
    int64_t j = 0;
    for (; j + at_once <= count; j += at_once)
      largest = hn::Max(largest, score_group<at_once>(first_other, j));
    for (; j < count; ++j) largest = hn::Max(largest, score_group<1>(first_other, j));
    return largest;
  }

  // Results that would be subnormal, which some processors are slow at, are zero. NaN stays NaN.
  static HWY_INLINE Vector exp(Vector x) {
    const Vector least = hn::Set(tag, sizeof(T) == 4 ? -80 : -700);
    const Vector power = hn::IfThenZeroElse(hn::Lt(x, least), hn::Exp(tag, hn::Max(x, least)));
    return hn::IfThenElse(hn::IsNaN(x), x, power);
  }

 private:
  // Differences, not the expanded square: nothing cancels, wherever the points lie.
  template <int group>
  HWY_INLINE Vector score_group(int64_t first_other, int64_t j) {
    const int64_t d = stream_.d;
    const T* others = stream_.others + (first_other + j) * d;
    Vector distances[group];
#pragma GCC unroll 8
    for (Vector& distance : distances) distance = hn::Zero(tag);
    for (int64_t k = 0; k < d; ++k) {
      const Vector own = coordinate(k);
#pragma GCC unroll 8
      for (int i = 0; i < group; ++i) {
        const Vector gap = hn::Sub(own, hn::Set(tag, others[i * d + k]));
        distances[i] = hn::MulAdd(gap, gap, distances[i]);
      }
    }
    const Vector factor = hn::Set(tag, stream_.inverse_epsilon);
    const T* bias = stream_.other_bias + first_other + j;
    Vector largest = hn::Set(tag, minus_infinity<T>);
#pragma GCC unroll 8
    for (int i = 0; i < group; ++i) {
      const Vector scores = hn::NegMulAdd(distances[i], factor, hn::Set(tag, bias[i]));
      set(j + i, scores);
      largest = hn::Max(largest, scores);
    }
    return largest;
  }

  HWY_ALIGN T scores_[block * lanes];
  const Stream<T>& stream_;
  std::vector<T> coordinates_;  // one vector a dimension
  int64_t first_ = 0;
};

template <class T>
void log_sums(const Stream<T>& stream, T* out) {
  constexpr auto tag = Tile<T>::tag;
  Tile<T> tile(stream);
  for (int64_t first = 0; first < stream.count; first += tile.lanes) {
    tile.move_to(first);
    // The lowest finite number keeps a run of minus infinity from becoming NaN.
    auto shift = hn::Set(tag, std::numeric_limits<T>::lowest());
    auto total = hn::Zero(tag);
    for (int64_t other = 0; other < stream.other_count; other += tile.block) {
      const int64_t count = std::min(tile.block, stream.other_count - other);
      const auto raised = hn::Max(shift, tile.score(other, count));
      auto part = hn::Zero(tag);
      for (int64_t j = 0; j < count; ++j)
        part = hn::Add(part, tile.exp(hn::Sub(tile.at(j), raised)));
      total = hn::MulAdd(total, tile.exp(hn::Sub(shift, raised)), part);
      shift = raised;
    }
    HWY_ALIGN T shifts[Tile<T>::lanes];
    HWY_ALIGN T totals[Tile<T>::lanes];
    hn::Store(shift, tag, shifts);
    hn::Store(total, tag, totals);
    for (int64_t lane = 0; lane < tile.used_lanes(); ++lane) {
      out[first + lane] =
          std::isinf(shifts[lane]) ? shifts[lane] : shifts[lane] + std::log(totals[lane]);
    }
  }
}

// Adds weight * (other - own) over the tile's block to `group` coordinates of the pulls, from k on.
template <int group, class T>
HWY_INLINE void add_pulls(const Tile<T>& tile, const T* others, int64_t count, int64_t d, int64_t k,
                          T* pulls) {
  constexpr auto tag = Tile<T>::tag;
  typename Tile<T>::Vector parts[group];
#pragma GCC unroll 4
  for (auto& part : parts) part = hn::Zero(tag);
  for (int64_t j = 0; j < count; ++j) {
#pragma GCC unroll 4
    for (int i = 0; i < group; ++i) {
      const auto gap = hn::Sub(hn::Set(tag, others[j * d + k + i]), tile.coordinate(k + i));
      parts[i] = hn::MulAdd(tile.at(j), gap, parts[i]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < group; ++i) {
    T* sums = pulls + (k + i) * tile.lanes;
    hn::StoreU(hn::Add(hn::LoadU(tag, sums), parts[i]), tag, sums);
  }
}

template <class T>
void pulls(const Stream<T>& stream, const T* own_bias, const T* other_factor, T* mass, T* pull) {
  constexpr auto tag = Tile<T>::tag;
  const int64_t d = stream.d;
  Tile<T> tile(stream);
  std::vector<T> sums;
  HWY_ALIGN T by_lane[Tile<T>::lanes];
  for (int64_t first = 0; first < stream.count; first += tile.lanes) {
    tile.move_to(first);
    for (int64_t lane = 0; lane < tile.lanes; ++lane) by_lane[lane] = own_bias[tile.point_in(lane)];
    const auto bias = hn::Load(tag, by_lane);
    auto total = hn::Zero(tag);
    sums.assign(d * tile.lanes, 0);
    for (int64_t other = 0; other < stream.other_count; other += tile.block) {
      const int64_t count = std::min(tile.block, stream.other_count - other);
      tile.score(other, count);
      auto part = hn::Zero(tag);
      for (int64_t j = 0; j < count; ++j) {
        const auto power = tile.exp(hn::Add(tile.at(j), bias));
        const auto weight = hn::Mul(power, hn::Set(tag, other_factor[other + j]));
        tile.set(j, weight);
        part = hn::Add(part, weight);
      }
      total = hn::Add(total, part);
      const T* others = stream.others + other * d;
      int64_t k = 0;
      for (; k + 4 <= d; k += 4) add_pulls<4>(tile, others, count, d, k, sums.data());
      for (; k + 2 <= d; k += 2) add_pulls<2>(tile, others, count, d, k, sums.data());
      if (k < d) add_pulls<1>(tile, others, count, d, k, sums.data());
    }
    hn::Store(total, tag, by_lane);
    for (int64_t lane = 0; lane < tile.used_lanes(); ++lane) {
      mass[first + lane] = by_lane[lane];
      for (int64_t k = 0; k < d; ++k) pull[(first + lane) * d + k] = sums[k * tile.lanes + lane];
    }
  }
}

}  // namespace

std::tuple<StreamLoops<float>, StreamLoops<double>> stream_loops_by_type() {
  return {{Tile<float>::lanes, log_sums<float>, pulls<float>},
          {Tile<double>::lanes, log_sums<double>, pulls<double>}};
}

}  // namespace kg::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kg::kernels {

HWY_EXPORT(stream_loops_by_type);

template <class T>
const StreamLoops<T>& stream_loops() {
  static const auto best = std::get<StreamLoops<T>>(HWY_DYNAMIC_DISPATCH(stream_loops_by_type)());
  return best;
}

template const StreamLoops<float>& stream_loops();
template const StreamLoops<double>& stream_loops();

}  // namespace kg::kernels
#endif
