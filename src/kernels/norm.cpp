#include "kernels/support/call.hpp"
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

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN(rmsnorm_simple)
KG_BUILTIN(layernorm_simple)
