#include <new>

#include "kernels/transport/solvers.hpp"

namespace kg::kernels {
namespace {

// Holds the whole matrix of costs, as a framework's dense form does.
template <class T>
class DensePairs {
 public:
  explicit DensePairs(const Clouds<T>& clouds) : clouds_(clouds) {
    if (static_cast<double>(clouds.n) * clouds.m > costs_.max_size()) throw std::bad_alloc();
    costs_.reserve(clouds.n * clouds.m);
    for (int64_t i = 0; i < clouds.n; ++i) {
      for (int64_t j = 0; j < clouds.m; ++j) {
        const T distance = sum_of(0, clouds.d, [&](int64_t k) {
          const T gap = clouds.x[i * clouds.d + k] - clouds.y[j * clouds.d + k];
          return gap * gap;
        });
        costs_.push_back(distance / static_cast<T>(clouds.epsilon));
      }
    }
  }

  std::vector<T> log_sums(Side side, const std::vector<T>& bias) const {
    std::vector<T> result(clouds_.count(side));
    std::vector<T> row(bias.size());
    for (int64_t i = 0; i < std::ssize(result); ++i) {
      for (int64_t j = 0; j < std::ssize(row); ++j) row[j] = bias[j] - cost(side, i, j);
      const T shift = exponentiate(row);
      result[i] = shift + std::log(sum(row));
    }
    return result;
  }

  Pulls<T> pulls(Side side, const Weighting<T>& own, const Weighting<T>& other) const {
    const int64_t d = clouds_.d;
    const T* points = clouds_.points(side);
    const T* others = clouds_.other_points(side);
    Pulls<T> result;
    std::vector<T> weights(other.bias.size());
    for (int64_t i = 0; i < clouds_.count(side); ++i) {
      for (int64_t j = 0; j < std::ssize(weights); ++j) {
        weights[j] = std::exp(other.bias[j] - cost(side, i, j) + own.bias[i]) * other.factor[j];
      }
      result.mass.push_back(own.factor[i] * sum(weights));
      for (int64_t k = 0; k < d; ++k) {
        result.pull.push_back(own.factor[i] * sum_of(0, std::ssize(weights), [&](int64_t j) {
                                return weights[j] * (others[j * d + k] - points[i * d + k]);
                              }));
      }
    }
    return result;
  }

 private:
  T cost(Side side, int64_t own, int64_t other) const {
    return costs_[side == Side::x ? own * clouds_.m + other : other * clouds_.m + own];
  }

  const Clouds<T>& clouds_;
  std::vector<T> costs_;  // over epsilon
};

void pairwise_lse_simple(const Call& call) { pairwise_lse<DensePairs>(call); }
void sinkhorn_simple(const Call& call) { sinkhorn<DensePairs>(call); }

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN(pairwise_lse_simple)
KG_BUILTIN(sinkhorn_simple)
