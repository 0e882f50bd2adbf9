#include "timing/warm_up.hpp"

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "stats/quantile.hpp"

namespace kg {
namespace {

// Waking a worker, and its threads, disturbs the first tens of microseconds of a sample.
constexpr double least_sample_ms = 0.25;
constexpr double least_threaded_sample_ms = 0.5;
// Each call of a sample has other buffers, and several large sets would not stay in the cache.
// Poisoning and warming them has given the worker time to wake.
constexpr int64_t large_frame_bytes = 4 << 20;
constexpr double least_large_sample_ms = 0.05;
// The slower side of a lopsided pair must not use up the budget.
constexpr double most_sample_ms = 20;
constexpr std::ptrdiff_t window = 3;

double fastest_ms(const TimingSample& sample) {
  return std::min(sample.candidate_ms, sample.original_ms.value_or(INFINITY));
}
double slowest_ms(const TimingSample& sample) {
  return std::max(sample.candidate_ms, sample.original_ms.value_or(0));
}

bool is_slower_than_usual(const Pair& pair, const Timing& timing, double margin) {
  const TimingSample& now = pair.back();
  return now.candidate_ms > (1 + margin) * timing.candidate.q3_ms ||
         (timing.original && now.original_ms > (1 + margin) * timing.original->q3_ms);
}

int64_t count_cold(const std::vector<double>& times) {
  if (times.empty()) return 0;
  // The last few give the usual time, unless the kernel has only just reached it. An interruption
  // of the very last must not make the cold ones look usual.
  const auto tail = times.end() - std::min(window, std::ssize(times));
  const auto [least, most] = std::minmax_element(tail, times.end());
  const double usual = std::min({1.02 * *most, 1.2 * times.back(), 2 * *least});
  auto at = times.begin();
  while (*at > usual || (at < tail && median({at, at + window}) > usual)) ++at;
  return at - times.begin();
}

}  // namespace

double sample_target_ms(const Problem& problem, bool threaded) {
  if (threaded) return least_threaded_sample_ms;
  int64_t bytes = 0;
  for (const TensorSpec& spec : problem.tensors)
    bytes += spec.constant ? 0 : spec.layout.without_broadcast().bytes();
  return bytes > large_frame_bytes ? least_large_sample_ms : least_sample_ms;
}

// Calls are added until the faster side's sample lasts `target_ms`. Then it goes on until the
// median of the last three pairs is no more than 2% below that of the three before.
void find_inner(Pairs& pairs, Timing& timing, double target_ms, double most_seconds,
                int64_t most_queued_calls) {
  std::vector<double> totals;
  for (const Stopwatch watch; watch.seconds() < most_seconds;) {
    const Pair pair = pairs.take();
    if (pair.empty()) continue;
    const TimingSample& sample = pair.back();
    double wanted = std::min(target_ms / fastest_ms(sample), most_sample_ms / slowest_ms(sample));
    if (timing.clock != "wall") wanted = std::min<double>(wanted, most_queued_calls);
    if (timing.cache != "cold" && wanted > 1.2 * static_cast<double>(timing.inner)) {
      timing.inner = std::min(static_cast<int64_t>(std::ceil(wanted)), 100 * timing.inner);
      // Or every slot would be written equally often, and a skipped call could go unseen.
      if (timing.inner % 3 == 0) ++timing.inner;
      totals.clear();
      continue;
    }
    totals.push_back(sample.candidate_ms + sample.original_ms.value_or(0));
    if (std::ssize(totals) < 2 * window) continue;
    const auto recent = totals.end() - window;
    if (median({recent, totals.end()}) > 0.98 * median({recent - window, recent})) return;
  }
}

bool has_warmed_up(std::span<const Pair> series, const Timing& timing) {
  // The wider the gap between the sides, the less the last few percent matter.
  const double margin =
      std::clamp(std::abs(std::log(timing.round.speedup.value_or(1))) / 4, 0.05, 0.2);
  return std::ssize(series) >= 2 * window &&
         std::ranges::none_of(series.last(window), [&](const Pair& pair) {
           return is_slower_than_usual(pair, timing, margin);
         });
}

bool is_plainly_cold(const Pair& pair, const Timing& timing) {
  return is_slower_than_usual(pair, timing, 0.2);
}

int64_t count_cold_pairs(std::span<const Pair> series) {
  int64_t cold = 0;
  for (size_t phase = 0; !series.empty() && phase < series.front().size(); ++phase) {
    std::vector<double> ours;
    std::vector<double> theirs;
    for (const Pair& pair : series) {
      ours.push_back(pair[phase].candidate_ms);
      theirs.push_back(pair[phase].original_ms.value_or(0));
    }
    cold = std::max({cold, count_cold(ours), count_cold(theirs)});
  }
  return cold;
}

}  // namespace kg
