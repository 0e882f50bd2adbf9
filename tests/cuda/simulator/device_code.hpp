// What nvcc gives device code for free. The stand-in nvcc puts this before every source.
#pragma once

// It survives the preprocessor, so that the stand-in can tell `extern __shared__` from the rest.
#define __shared__ __shared__

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>

#include "threads.hpp"

#undef __launch_bounds__
#define __launch_bounds__(...)
#define __expf expf
#define __logf logf

constexpr int warpSize = sim::kWarp;

namespace sim {

// `kernel<<<grid, block>>>(arguments)` becomes `launcher(call kernel, grid, block)(arguments)`.
template <typename Kernel>
auto launcher(Kernel kernel, dim3 grid, dim3 block, size_t shared = 0,
              cudaStream_t stream = nullptr) {
  return [=](auto... arguments) {
    launch({grid, block, shared}, stream, [=] { kernel(arguments...); });
  };
}

inline int lane() {
  return static_cast<int>(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) %
         kWarp;
}

// The value of lane `source`, or the caller's own if that is outside its group of `width` lanes.
template <typename T>
T shuffle(unsigned mask, T value, int source, int width) {
  static_assert(sizeof(T) <= sizeof(uint64_t));
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  const LaneValues& values = meet_warp(mask, bits);
  if (source < 0 || source / width != lane() / width) return value;
  std::memcpy(static_cast<void*>(&value), &values[source], sizeof(T));
  return value;
}

// Threads take turns only at barriers, so a plain update is atomic.
template <typename T>
T replace(T* address, T value) {
  std::swap(*address, value);
  return value;
}

}  // namespace sim

inline void __syncthreads() { sim::meet_block(); }
inline void __syncwarp(unsigned mask = ~0U) { sim::meet_warp(mask, 0); }
inline void __threadfence() {}
inline void __trap() { __builtin_trap(); }

template <typename T>
T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
  return sim::shuffle(mask, value, sim::lane() / width * width + lane % width, width);
}
template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  return sim::shuffle(mask, value, sim::lane() ^ bits, width);
}
template <typename T>
T __shfl_down_sync(unsigned mask, T value, int distance, int width = warpSize) {
  return sim::shuffle(mask, value, sim::lane() + distance, width);
}
template <typename T>
T __shfl_up_sync(unsigned mask, T value, int distance, int width = warpSize) {
  return sim::shuffle(mask, value, sim::lane() - distance, width);
}

template <typename T, typename U>
T atomicAdd(T* address, U value) {
  return sim::replace<T>(address, *address + value);
}
template <typename T, typename U>
T atomicMax(T* address, U value) {
  return sim::replace<T>(address, std::max<T>(*address, value));
}
template <typename T, typename U>
T atomicExch(T* address, U value) {
  return sim::replace<T>(address, value);
}

template <typename T>
T __ldg(const T* address) {
  return *address;
}
template <typename A, typename B>
std::common_type_t<A, B> min(A a, B b) {
  return b < a ? b : a;
}
template <typename A, typename B>
std::common_type_t<A, B> max(A a, B b) {
  return a < b ? b : a;
}
inline void sincospi(double x, double* sine, double* cosine) {
  sincos(std::remainder(x, 2) * M_PI, sine, cosine);
}
inline float rsqrtf(float x) { return 1.0F / std::sqrt(x); }
