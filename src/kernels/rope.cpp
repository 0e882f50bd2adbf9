#include <algorithm>
#include <cmath>

#include "kernels/support/backward.hpp"

namespace kg::kernels {
namespace {

// Turns the pairs of one head. Angles are f64: in f32, late positions would lose most of theirs.
template <class T>
class Rotation {
 public:
  Rotation(int64_t rotary_dim, double theta, bool interleaved)
      : interleaved_(interleaved), cos_(rotary_dim / 2), sin_(rotary_dim / 2) {
    for (int64_t t = 0; t < rotary_dim / 2; ++t) {
      frequencies_.push_back(std::pow(theta, -2.0 * t / rotary_dim));
    }
  }

  void move_to(double position) {
    for (size_t t = 0; t < frequencies_.size(); ++t) {
      cos_[t] = std::cos(position * frequencies_[t]);
      sin_[t] = std::sin(position * frequencies_[t]);
    }
  }

  void apply(T* head) const {
    const size_t pairs = frequencies_.size();
    for (size_t t = 0; t < pairs; ++t) {
      T& first = head[interleaved_ ? 2 * t : t];
      T& second = head[interleaved_ ? 2 * t + 1 : t + pairs];
      const T turned = first * cos_[t] - second * sin_[t];
      second = first * sin_[t] + second * cos_[t];
      first = turned;
    }
  }

 private:
  bool interleaved_;
  std::vector<double> frequencies_;
  std::vector<T> cos_;
  std::vector<T> sin_;
};

// Calls keep(batch, head, row, turned values). A `direction` of -1 turns back.
template <class T, class Keep>
void rope_rows(const Call& call, const View& x, double direction, Keep keep) {
  const int64_t rotary_dim = call.integer("rotary_dim", x.size(3));
  require(rotary_dim >= 0 && rotary_dim <= x.size(3), "rotary_dim must lie in 0..head_dim");
  require(rotary_dim % 2 == 0, "rotary_dim must be even");
  const double theta = call.number("theta", 10000);
  require(theta > 0, "theta must be positive");
  const double position = call.number("position", 0);

  Rotation<T> rotation(rotary_dim, theta, call.flag("interleaved"));
  std::vector<T> head(x.size(3));
  for (int64_t s = 0; s < x.size(2); ++s) {
    rotation.move_to(direction * (position + s));
    for (int64_t b = 0; b < x.size(0); ++b) {
      for (int64_t h = 0; h < x.size(1); ++h) {
        x[b][h][s].load(head.data());
        rotation.apply(head.data());
        keep(b, h, s, head);
      }
    }
  }
}

void rope_simple(const Call& call) {
  const View x = call.tensor_sized_by("x", {"batch", "heads", "seq_len", "head_dim"});
  const View out = call.tensor("out", x.shape());
  const auto store = [&](int64_t b, int64_t h, int64_t s, const auto& head) {
    out[b][h][s].store(head.data());
  };
  with_compute_type([&]<class T>(T) { rope_rows<T>(call, x, 1, store); }, x, out);
}

void rope_backward(Backward& pass) {
  const View x = pass.call.tensor_sized_by("x", {"batch", "heads", "seq_len", "head_dim"});
  const View upstream = pass.upstream(x.shape());
  const auto differentiate = [&]<class T>(T) {
    std::vector<T> gradient(x.count());
    rope_rows<T>(pass.call, upstream, -1, [&](int64_t b, int64_t h, int64_t s, const auto& head) {
      std::ranges::copy(head, gradient.begin() + ((b * x.size(1) + h) * x.size(2) + s) * x.size(3));
    });
    pass.keep("x", std::move(gradient));
  };
  with_compute_type(differentiate, x, upstream);
}

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN_WITH_BACKWARD(rope_simple, rope_backward)
