#include "kernels/support/backward.hpp"
#include "kernels/support/math.hpp"

namespace kg::kernels {
namespace {

template <class T>
void softmax_rows(const View& x, const View& out) {
  std::vector<T> row(x.size(1));
  for (int64_t i = 0; i < x.size(0); ++i) {
    x[i].load(row.data());
    exponentiate(row);
    normalize(row.data(), x.size(1), sum(row));
    out[i].store(row.data());
  }
}

template <class T>
void logsumexp_rows(const View& x, const View& out) {
  std::vector<T> row(x.size(1));
  for (int64_t i = 0; i < x.size(0); ++i) {
    x[i].load(row.data());
    const T shift = exponentiate(row);
    const T result = shift + std::log(sum(row));
    out[i].store(&result);
  }
}

void softmax_simple(const Call& call) {
  const View x = call.tensor_sized_by("x", {"rows", "cols"});
  const View out = call.tensor("out", x.shape());
  with_compute_type([&]<class T>(T) { softmax_rows<T>(x, out); }, x, out);
}

void logsumexp_simple(const Call& call) {
  const View x = call.tensor_sized_by("x", {"rows", "cols"});
  const View out = call.tensor("out", {x.size(0)});
  with_compute_type([&]<class T>(T) { logsumexp_rows<T>(x, out); }, x, out);
}

// Both gradients are the probabilities times a factor, which `weigh` applies to one row.
template <class Weigh>
void differentiate_rows(Backward& pass, const View& x, const View& upstream, Weigh weigh) {
  const auto differentiate = [&]<class T>(T) {
    std::vector<T> gradient;
    gradient.reserve(x.count());
    for (int64_t i = 0; i < x.size(0); ++i) {
      std::vector<T> row = x[i].values<T>();
      exponentiate(row);
      normalize(row.data(), x.size(1), sum(row));
      weigh(row, upstream[i].values<T>());
      gradient.insert(gradient.end(), row.begin(), row.end());
    }
    pass.keep("x", std::move(gradient));
  };
  with_compute_type(differentiate, x, upstream);
}

void softmax_backward(Backward& pass) {
  const View x = pass.call.tensor_sized_by("x", {"rows", "cols"});
  differentiate_rows(pass, x, pass.upstream(x.shape()), [](auto& row, const auto& upstream) {
    const auto mean = sum_of(0, std::ssize(row), [&](int64_t j) { return row[j] * upstream[j]; });
    for (size_t j = 0; j < row.size(); ++j) row[j] *= upstream[j] - mean;
  });
}

void logsumexp_backward(Backward& pass) {
  const View x = pass.call.tensor_sized_by("x", {"rows", "cols"});
  differentiate_rows(pass, x, pass.upstream(x.shape().first(1)),
                     [](auto& row, const auto& upstream) {
                       for (auto& probability : row) probability *= upstream[0];
                     });
}

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN_WITH_BACKWARD(softmax_simple, softmax_backward)
KG_BUILTIN_WITH_BACKWARD(logsumexp_simple, logsumexp_backward)
