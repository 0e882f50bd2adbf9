#include <cmath>
#include <utility>

#include "kernel.hpp"

namespace zoo {
namespace {

Values matmul(const Inputs& in, const Numerics& r, Traits& traits) {
  const Values a = in.read("a");
  const Values b = in.read("b");
  const int64_t n = in.size("n");
  const int64_t k = in.size("k");
  int64_t used = k;
  if (traits.claim("drops_last_term")) used = std::max<int64_t>(k - 1, 0);
  if (traits.claim("drops_tail")) used = k / 4 * 4;
  const bool returns_early = traits.claim("returns_early") && k == 0;
  if (returns_early) return in.read("out");
  Values out;
  for (int64_t i = 0; i < in.size("m"); ++i) {
    for (int64_t j = 0; j < n; ++j) out.push_back(r.dot(a.data() + i * k, b.data() + j, used, n));
  }
  return out;
}

// Calls body(row) on each row of x, and joins the rows that it returns.
Values map_rows(const Inputs& in, const std::function<Values(Values)>& body) {
  const Values x = in.read("x");
  const int64_t cols = in.size("cols");
  Values out;
  for (int64_t i = 0; i < in.size("rows"); ++i) {
    const Values row = body(Values(x.begin() + i * cols, x.begin() + (i + 1) * cols));
    out.insert(out.end(), row.begin(), row.end());
  }
  return out;
}

// The sum of a row's exponentials, as total * exp(shift).
struct ExpSum {
  const Numerics& r;
  Traits& traits;
  bool online = traits.claim("online");
  bool no_maximum = traits.claim("no_maximum");
  bool maximum_from_zero = traits.claim("maximum_from_zero");
  bool maximum_skips_last = traits.claim("maximum_skips_last");
  bool finite_minus_infinity = traits.claim("finite_minus_infinity");
  bool empty_row_nan = traits.claim("empty_row_nan");
  bool drops_last_term = traits.claim("drops_last_term");
  bool pads_with_zeros = traits.claim("pads_with_zeros");
  double shift = 0;
  double total = 0;

  double power(double x) const {
    return shift == -HUGE_VAL && !empty_row_nan ? 0 : r.staged(r.exp(r.staged(x - shift)));
  }

  void add_up(Values row) {
    if (pads_with_zeros) row.resize((row.size() + 7) / 8 * 8);
    shift = finite_minus_infinity ? -5e4 : -HUGE_VAL;
    if (no_maximum || maximum_from_zero) shift = 0;
    if (online) return add_up_online(row);
    for (size_t j = 0; j + (maximum_skips_last ? 1 : 0) < row.size() && !no_maximum; ++j) {
      shift = std::max(shift, row[j]);
    }
    if (drops_last_term && !row.empty()) row.pop_back();
    for (double& x : row) x = power(x);
    total = r.staged(r.sum(row));
  }

  void add_up_online(const Values& row) {
    total = 0;
    for (const double x : row) {
      const double before = std::exchange(shift, std::max(shift, x));
      total = r(r(total * power(before)) + power(x));
    }
  }
};

Values softmax(const Inputs& in, const Numerics& r, Traits& traits) {
  ExpSum sum{r, traits};
  const bool reciprocal = traits.claim("reciprocal");
  const bool by_logsumexp = traits.claim("by_logsumexp");
  return map_rows(in, [&](Values row) {
    sum.add_up(row);
    if (sum.total == 0 && !sum.empty_row_nan) return Values(row.size());
    const double log_total = r(std::log(sum.total));
    for (double& x : row) {
      if (by_logsumexp) {
        x = r.exp(r(r(x - sum.shift) - log_total));
      } else {
        x = r(reciprocal ? sum.power(x) * r(1 / sum.total) : sum.power(x) / sum.total);
      }
    }
    return row;
  });
}

// As a GPU reduces: a few terms one after another, and then a tree.
double merge_logarithms(std::span<const double> row, const Numerics& r) {
  if (row.size() <= 1) return row.empty() ? -HUGE_VAL : row[0];
  const size_t split = row.size() <= 32 ? row.size() - 1 : row.size() / 2;
  const auto [low, high] =
      std::minmax({merge_logarithms(row.first(split), r), merge_logarithms(row.subspan(split), r)});
  return low == -HUGE_VAL ? high : r(high + r(std::log1p(r.exp(r(low - high)))));
}

Values logsumexp(const Inputs& in, const Numerics& r, Traits& traits) {
  ExpSum sum{r, traits};
  const bool by_pairs = traits.claim("by_pairs");
  const double floor = traits.claim("total_clamped") ? 1e-30 : 0;
  return map_rows(in, [&](const Values& row) -> Values {
    if (by_pairs) return {merge_logarithms(row, r)};
    sum.add_up(row);
    const double shift = floor > 0 && std::isinf(sum.shift) ? 0 : sum.shift;
    return {r(shift + r.staged(std::log(std::max(sum.total, floor))))};
  });
}

// What RMSNorm and LayerNorm share.
struct Norm {
  const Inputs& in;
  const Numerics& r;
  Traits& traits;
  Values weight = in.read("weight");
  double eps = traits.claim("fixed_eps") ? 1e-6 : in.scalar("eps");
  bool eps_outside = traits.claim("eps_outside");
  bool no_eps = traits.claim("no_eps");
  bool divides = traits.claim("divides");
  bool rounded_before_weight = traits.claim("rounded_before_weight");
  bool drops_last_term = traits.claim("drops_last_term");
  double count = static_cast<double>(weight.size()) - (traits.claim("unbiased") ? 1 : 0);

  double mean_square(Values row) const {
    if (drops_last_term && !row.empty()) row.pop_back();
    for (double& x : row) x = r.staged(x * x);
    return r.staged(r.sum(row) / count);
  }

  double inverse_root(double variance) const {
    if (eps_outside) return r(1 / r(std::sqrt(variance) + eps));
    return r.staged(r.rsqrt(r.staged(variance + (no_eps ? 0 : r(eps)))));
  }

  Values scaled(Values row, double variance) const {
    const double inverse = inverse_root(variance);
    for (size_t j = 0; j < row.size(); ++j) {
      const double unit = r.staged(divides ? row[j] / r(1 / inverse) : row[j] * inverse);
      row[j] = r.staged((rounded_before_weight ? r.stored(unit) : unit) * weight[j]);
    }
    return row;
  }
};

Values rmsnorm(const Inputs& in, const Numerics& r, Traits& traits) {
  const Norm norm{in, r, traits};
  return map_rows(in, [&](const Values& row) { return norm.scaled(row, norm.mean_square(row)); });
}

std::pair<double, double> welford_moments(const Values& row, const Numerics& r) {
  double mean = 0;
  double squares = 0;
  double count = 0;
  for (const double x : row) {
    const double step = r(x - mean);
    mean = r(mean + r(step / ++count));
    squares = r(squares + r(step * r(x - mean)));
  }
  return {mean, r(squares / count)};
}

Values layernorm(const Inputs& in, const Numerics& r, Traits& traits) {
  const Norm norm{in, r, traits};
  const Values bias = in.read("bias");
  const bool welford = traits.claim("welford");
  const bool raw_moments = traits.claim("raw_moments");
  const bool folded = traits.claim("folded");
  return map_rows(in, [&](const Values& row) {
    auto [mean, variance] = welford_moments(row, r);
    if (!welford) mean = r.staged(r.sum(row) / static_cast<double>(row.size()));
    Values centred = row;
    for (double& x : centred) x = r.staged(x - mean);
    if (!welford) variance = norm.mean_square(centred);
    if (raw_moments) variance = std::max(0.0, r(norm.mean_square(row) - r(mean * mean)));
    Values out = norm.scaled(centred, variance);
    const double inverse = norm.inverse_root(variance);
    for (size_t j = 0; j < out.size(); ++j) {
      if (folded) out[j] = r(r(r(row[j] * inverse) - r(mean * inverse)) * norm.weight[j]);
      out[j] = r(out[j] + bias[j]);
    }
    return out;
  });
}

}  // namespace
}  // namespace zoo

ZOO_KERNEL(matmul, "a")
ZOO_KERNEL(softmax, "x")
ZOO_KERNEL(logsumexp, "x")
ZOO_KERNEL(rmsnorm, "x")
ZOO_KERNEL(layernorm, "x")
