#include "kernels/support/backward.hpp"
#include "kernels/support/math.hpp"

namespace kg::kernels {
namespace {

struct Norm {
  explicit Norm(const Call& call)
      : x(call.tensor_sized_by("x", {"rows", "cols"})),
        weight(call.tensor("weight", {x.size(1)})),
        out(call.tensor("out", x.shape())),
        eps(call.number("eps", 1e-5)) {}

  View x;
  View weight;
  View out;
  double eps;
};

template <class T>
void subtract_mean(std::vector<T>& row) {
  const T mean = sum(row) / static_cast<T>(row.size());
  for (T& x : row) x -= mean;
}

template <class T>
void divide_by_rms(std::vector<T>& row, const std::vector<T>& weight, T eps) {
  const T squares = sum_of(0, std::ssize(row), [&](int64_t j) { return row[j] * row[j]; });
  const T rms = std::sqrt(squares / static_cast<T>(row.size()) + eps);
  for (size_t j = 0; j < row.size(); ++j) row[j] = row[j] / rms * weight[j];
}

template <class T>
void rmsnorm_rows(const Norm& norm) {
  const std::vector<T> weight = norm.weight.values<T>();
  std::vector<T> row(weight.size());
  for (int64_t i = 0; i < norm.x.size(0); ++i) {
    norm.x[i].load(row.data());
    divide_by_rms<T>(row, weight, norm.eps);
    norm.out[i].store(row.data());
  }
}

template <class T>
void layernorm_rows(const Norm& norm, const std::vector<T>& bias) {
  const std::vector<T> weight = norm.weight.values<T>();
  std::vector<T> row(weight.size());
  for (int64_t i = 0; i < norm.x.size(0); ++i) {
    norm.x[i].load(row.data());
    subtract_mean(row);
    subtract_mean(row);  // the first mean's rounding error, which can rival a small spread
    divide_by_rms<T>(row, weight, norm.eps);
    for (size_t j = 0; j < row.size(); ++j) row[j] += bias[j];
    norm.out[i].store(row.data());
  }
}

void rmsnorm_simple(const Call& call) {
  const Norm norm(call);
  with_compute_type([&]<class T>(T) { rmsnorm_rows<T>(norm); }, norm.x, norm.weight, norm.out);
}

void layernorm_simple(const Call& call) {
  const Norm norm(call);
  const View bias = call.tensor("bias", norm.weight.shape());
  with_compute_type([&]<class T>(T) { layernorm_rows(norm, bias.values<T>()); }, norm.x,
                    norm.weight, bias, norm.out);
}

template <class T>
void norm_gradients(Backward& pass, const Norm& norm, const View& upstream, bool centred) {
  const std::vector<T> weight = norm.weight.values<T>();
  const int64_t cols = std::ssize(weight);
  std::vector<T> of_x = upstream.values<T>();
  // These are sums over every row, taken in order.
  std::vector<double> of_weight(cols);
  std::vector<double> of_bias(cols);
  std::vector<T> row(cols);
  const auto mean_of = [&](auto term) { return sum_of(0, cols, term) / static_cast<T>(cols); };
  for (int64_t i = 0; i < norm.x.size(0); ++i) {
    norm.x[i].load(row.data());
    for (int round = 0; centred && round < 2; ++round) subtract_mean(row);
    const T rms =
        std::sqrt(mean_of([&](int64_t j) { return row[j] * row[j]; }) + static_cast<T>(norm.eps));
    T* gradient = of_x.data() + i * cols;
    for (int64_t j = 0; j < cols; ++j) {
      row[j] /= rms;
      of_weight[j] += gradient[j] * row[j];
      of_bias[j] += gradient[j];
      gradient[j] *= weight[j];
    }
    const T level = centred ? mean_of([&](int64_t j) { return gradient[j]; }) : 0;
    const T slope = mean_of([&](int64_t j) { return gradient[j] * row[j]; });
    for (int64_t j = 0; j < cols; ++j) gradient[j] = (gradient[j] - level - row[j] * slope) / rms;
  }
  pass.keep("x", std::move(of_x));
  pass.keep("weight", std::move(of_weight));
  pass.keep("bias", std::move(of_bias));
}

void differentiate(Backward& pass, bool centred) {
  const Norm norm(pass.call);
  if (pass.wants("bias")) pass.call.tensor("bias", norm.weight.shape());
  const View upstream = pass.upstream(norm.x.shape());
  with_compute_type([&]<class T>(T) { norm_gradients<T>(pass, norm, upstream, centred); }, norm.x,
                    norm.weight, upstream);
}

void rmsnorm_backward(Backward& pass) { differentiate(pass, false); }
void layernorm_backward(Backward& pass) { differentiate(pass, true); }

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN_WITH_BACKWARD(rmsnorm_simple, rmsnorm_backward)
KG_BUILTIN_WITH_BACKWARD(layernorm_simple, layernorm_backward)
