#include "commands/doctor/peaks.hpp"

#include <algorithm>
#include <atomic>

#include "base/clock.hpp"
#include "base/memory.hpp"
#include "base/parallel.hpp"
#include "device/cpu.hpp"
#include "tensor/fill.hpp"
#include "tensor/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "commands/doctor/peaks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kg::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Results go here, so that the work cannot be optimised away.
std::atomic<float> sink;

void read_all(const float* values, size_t count) {
  const hn::ScalableTag<float> d;
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  for (size_t i = 0; i < count; i += 2 * hn::Lanes(d)) {
    even = hn::Add(even, hn::LoadU(d, values + i));
    odd = hn::Add(odd, hn::LoadU(d, values + i + hn::Lanes(d)));
  }
  sink = hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd)));
}

// Enough independent chains to hide the latency of two pipelines. Gives the operations done.
template <typename... Vectors>
double multiply_add_chains(int64_t steps, Vectors... chains) {
  const hn::ScalableTag<float> d;
  const auto factor = hn::Set(d, 0.5F);
  for (int64_t step = 0; step < steps; ++step) ((chains = hn::MulAdd(chains, factor, factor)), ...);
  sink = (hn::GetLane(hn::SumOfLanes(d, chains)) + ...);
  return 2.0 * sizeof...(chains) * static_cast<double>(hn::Lanes(d) * steps);
}

double multiply_add(int64_t steps) {
  const hn::ScalableTag<float> d;
  const auto from = [&](float start) HWY_ATTR { return hn::Iota(d, start); };
  return multiply_add_chains(steps, from(2), from(3), from(4), from(5), from(6), from(7), from(8),
                             from(9), from(10), from(11), from(12), from(13));
}

}  // namespace kg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kg {

HWY_EXPORT(read_all);
HWY_EXPORT(multiply_add);

namespace {

// `work(part)` says how much it did. Gives billions of that a second.
double best_rate(int threads, int64_t parts, const std::function<double(int64_t)>& work) {
  constexpr int tries = 5;
  double best = 0;
  for (int i = 0; i < tries; ++i) {
    std::atomic<double> done = 0;
    const Stopwatch watch;
    parallel_for(parts, (parts + threads - 1) / threads, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) done += work(part);
    });
    best = std::max(best, done / watch.seconds() / 1e9);
  }
  return best;
}

}  // namespace

double peak_gbytes_per_second(int threads) {
  constexpr int64_t part_bytes = 1 << 20;
  constexpr int64_t part_floats = part_bytes / sizeof(float);
  const int64_t parts = std::min(8 * last_level_cache_bytes(), available_memory() / 4) / part_bytes;
  const Tensor memory = make_filled(DType::f32, {parts, part_floats}, Fill::uniform(0, 1), 0);
  return best_rate(threads, parts, [&](int64_t part) {
    const auto* values = reinterpret_cast<const float*>(memory.data) + part * part_floats;
    HWY_DYNAMIC_DISPATCH(read_all)(values, part_floats);
    return static_cast<double>(part_bytes);
  });
}

double peak_gflops(int threads) {
  return best_rate(threads, threads,
                   [](int64_t) { return HWY_DYNAMIC_DISPATCH(multiply_add)(10'000'000); });
}

}  // namespace kg
#endif
