// The transport kernels are made of two passes over all pairs of points. A back end, dense or
// streaming, is a class that is built from Clouds and has these:
//
//   log_sums(side, bias)     for each point of `side`, the log-sum-exp over the other cloud of
//                            bias - |x - y|^2 / epsilon
//   pulls(side, own, other)  see Pulls
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/support/call.hpp"
#include "kernels/support/math.hpp"

namespace kg::kernels {

enum class Side : uint8_t { x, y };

template <class T>
struct Clouds {
  Clouds(const Call& call, const View& x_view, const View& y_view)
      : n(x_view.size(0)),
        m(y_view.size(0)),
        d(x_view.size(1)),
        x(x_view.values<T>()),
        y(y_view.values<T>()),
        epsilon(call.number("epsilon", 0)),
        threads(call.threads()) {}

  int64_t count(Side side) const { return side == Side::x ? n : m; }
  int64_t other_count(Side side) const { return side == Side::x ? m : n; }
  const T* points(Side side) const { return (side == Side::x ? x : y).data(); }
  const T* other_points(Side side) const { return (side == Side::x ? y : x).data(); }

  int64_t n;
  int64_t m;
  int64_t d;
  std::vector<T> x;  // row-major
  std::vector<T> y;
  double epsilon;
  int threads;
};

// A pair's weight is exp(both points' biases - |x - y|^2 / epsilon) times both points' factors.
template <class T>
struct Weighting {
  std::vector<T> bias;
  std::vector<T> factor;
};

// For each point of one side, sums over the other cloud.
template <class T>
struct Pulls {
  std::vector<T> mass;  // of the weights
  std::vector<T> pull;  // of weight * (other point - own point), row-major
};

}  // namespace kg::kernels
