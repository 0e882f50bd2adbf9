// Implements the pairwise_lse and Sinkhorn builtins once, for both the dense and the streaming back
// end.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "kernels/transport/pairs.hpp"

namespace kg::kernels {

// The gradients of sum_i upstream_i * log_sums_i, into those of the tensors that the case has.
template <class T, class Pairs>
void store_gradients(const Call& call, const Clouds<T>& clouds, Pairs& pairs, std::vector<T> bias,
                     std::vector<T> log_sums, std::vector<T> upstream) {
  for (T& value : log_sums) value = -safe_shift(value);
  const Weighting<T> of_x{std::move(log_sums), std::move(upstream)};
  const Weighting<T> of_y{std::move(bias), std::vector<T>(clouds.m, 1)};
  const auto store = [&](const char* name, Side side, std::vector<T>& pull) {
    if (!call.has(name)) return;
    for (T& value : pull) value *= static_cast<T>(2 / clouds.epsilon);
    call.tensor(name, {clouds.count(side), clouds.d}).store(pull.data());
  };
  if (call.has("grad_x")) {
    Pulls<T> on_x = pairs.pulls(Side::x, of_x, of_y);
    store("grad_x", Side::x, on_x.pull);
  }
  if (call.has("grad_y") || call.has("grad_log_weights")) {
    Pulls<T> on_y = pairs.pulls(Side::y, of_y, of_x);
    store("grad_y", Side::y, on_y.pull);
    if (call.has("grad_log_weights"))
      call.tensor("grad_log_weights", {clouds.m}).store(on_y.mass.data());
  }
}

// Calls body(clouds, pairs) in the type that `result` and the clouds need.
template <template <class> class Pairs, class Body>
void with_pairs(const Call& call, const View& result, Body body) {
  const View x = call.tensor_sized_by("x", {"n", "d"});
  const View y = call.tensor_sized_by("y", {"m", "d"});
  require(x.size(1) == y.size(1), "x and y must have as many coordinates");
  const double epsilon = call.number("epsilon", 0);
  require(epsilon > 0 && std::isfinite(epsilon), "epsilon must be finite and above 0");
  with_compute_type(
      [&]<class T>(T) {
        const Clouds<T> clouds(call, x, y);
        Pairs<T> pairs(clouds);
        body(clouds, pairs);
      },
      x, y, result);
}

template <template <class> class Pairs>
void pairwise_lse(const Call& call) {
  with_pairs<Pairs>(call, call.tensor("out"), [&]<class T>(const Clouds<T>& clouds, auto& pairs) {
    std::vector<T> log_weights = call.tensor("log_weights", {clouds.m}).template values<T>();
    std::vector<T> out = pairs.log_sums(Side::x, log_weights);
    call.tensor("out", {clouds.n}).store(out.data());
    if (!call.has("grad_out")) return;
    store_gradients(call, clouds, pairs, std::move(log_weights), std::move(out),
                    call.tensor("grad_out", {clouds.n}).template values<T>());
  });
}

// From the log-sums of a cloud's points, which are -potential / epsilon, to their biases.
template <class T>
std::vector<T> uniform_bias(std::vector<T> log_sums) {
  const T log_weight = -std::log(static_cast<T>(log_sums.size()));
  for (T& value : log_sums) value = log_weight - value;
  return log_sums;
}

// Returns the potential's mean.
template <class T>
T store_potential(const Call& call, const char* name, std::vector<T> log_sums, double epsilon) {
  for (T& value : log_sums) value *= static_cast<T>(-epsilon);
  call.tensor(name, {std::ssize(log_sums)}).store(log_sums.data());
  return log_sums.empty() ? 0 : sum(log_sums) / static_cast<T>(log_sums.size());
}

// A report holds only the digests of outputs, and this one is worth reading.
inline void note_cost(const Call& call, double cost) {
  if (!std::isfinite(cost)) return;
  std::array<char, 32> json{};
  std::to_chars(json.data(), &json.back(), cost, std::chars_format::scientific);
  call.note("cost", json.data());
}

template <template <class> class Pairs>
void sinkhorn(const Call& call) {
  const int64_t iterations = call.integer("iterations", 50);
  require(iterations > 0, "iterations must be 1 or more");
  with_pairs<Pairs>(call, call.tensor("f"), [&]<class T>(const Clouds<T>& clouds, auto& pairs) {
    std::vector<T> of_x(clouds.n);
    std::vector<T> of_y;
    for (int64_t i = 0; i < iterations; ++i) {
      of_y = pairs.log_sums(Side::y, uniform_bias(of_x));
      of_x = pairs.log_sums(Side::x, uniform_bias(of_y));
    }
    const T cost = store_potential(call, "f", of_x, clouds.epsilon) +
                   store_potential(call, "g", of_y, clouds.epsilon);
    call.tensor("cost", {}).store(&cost);
    note_cost(call, cost);
    if (!call.has("grad_out_cost")) return;
    // With g fixed, the cost is the mean of -epsilon times the last log-sums.
    const double upstream = call.tensor("grad_out_cost", {}).template values<double>().front();
    store_gradients(call, clouds, pairs, uniform_bias(of_y), std::move(of_x),
                    std::vector<T>(clouds.n, -clouds.epsilon * upstream / clouds.n));
  });
}

}  // namespace kg::kernels
