#include "kernels/support/threads.hpp"
#include "kernels/transport/solvers.hpp"
#include "kernels/transport/tiles.hpp"

namespace kg::kernels {
namespace {

// Works each cost out when it is needed, so memory grows with the points and not with the pairs.
template <class T>
class StreamingPairs {
 public:
  explicit StreamingPairs(const Clouds<T>& clouds) : clouds_(clouds) {}

  std::vector<T> log_sums(Side side, const std::vector<T>& bias) const {
    std::vector<T> result(clouds_.count(side));
    share_out(side, bias, [&](const Stream<T>& stream, int64_t first) {
      loops_.log_sums(stream, result.data() + first);
    });
    return result;
  }

  Pulls<T> pulls(Side side, const Weighting<T>& own, const Weighting<T>& other) const {
    const int64_t count = clouds_.count(side);
    const int64_t d = clouds_.d;
    Pulls<T> result{std::vector<T>(count), std::vector<T>(count * d)};
    share_out(side, other.bias, [&](const Stream<T>& stream, int64_t first) {
      loops_.pulls(stream, own.bias.data() + first, other.factor.data(), result.mass.data() + first,
                   result.pull.data() + first * d);
    });
    for (int64_t i = 0; i < count; ++i) {
      result.mass[i] *= own.factor[i];
      for (int64_t k = 0; k < d; ++k) result.pull[i * d + k] *= own.factor[i];
    }
    return result;
  }

 private:
  // Calls body(stream, its first point) on runs of the side's points, on several threads.
  template <class Body>
  void share_out(Side side, const std::vector<T>& bias, Body body) const {
    constexpr int64_t task_operations = 1 << 21;
    const int64_t count = clouds_.count(side);
    const int64_t others = clouds_.other_count(side);
    const int64_t point_operations = (others + 1) * (3 * clouds_.d + 16);
    const int64_t run = round_up(divide_up(task_operations, point_operations), loops_.tile_points);
    const int threads =
        threads_worth_using(clouds_.threads, static_cast<double>(count) * point_operations);
    run_tasks(divide_up(count, run), threads, [&](int64_t task) {
      const int64_t first = task * run;
      body({clouds_.points(side) + first * clouds_.d, std::min(run, count - first),
            clouds_.other_points(side), others, clouds_.d, static_cast<T>(1 / clouds_.epsilon),
            bias.data()},
           first);
    });
  }

  const Clouds<T>& clouds_;
  const StreamLoops<T>& loops_ = stream_loops<T>();
};

void pairwise_lse_streaming(const Call& call) { pairwise_lse<StreamingPairs>(call); }
void sinkhorn_streaming(const Call& call) { sinkhorn<StreamingPairs>(call); }

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN(pairwise_lse_streaming)
KG_BUILTIN(sinkhorn_streaming)
