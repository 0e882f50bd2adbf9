#include "kernels/support/call.hpp"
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

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN(softmax_simple)
KG_BUILTIN(logsumexp_simple)
