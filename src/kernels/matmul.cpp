#include "kernels/fast/gemm.hpp"
#include "kernels/support/backward.hpp"
#include "kernels/support/math.hpp"
#include "kernels/support/threads.hpp"

namespace kg::kernels {
namespace {

struct Matmul {
  explicit Matmul(const Call& call)
      : a(call.tensor_sized_by("a", {"m", "k"})),
        b(call.tensor_sized_by("b", {"k", "n"})),
        out(call.tensor("out", {a.size(0), b.size(1)})) {
    require(a.size(1) == b.size(0), "a must have as many columns as b has rows");
  }

  View a;
  View b;
  View out;
};

template <class T>
void multiply_rows(const Matmul& matmul, int threads) {
  constexpr int64_t rows_a_task = 16;
  const int64_t m = matmul.a.size(0);
  const int64_t k = matmul.a.size(1);
  const int64_t n = matmul.b.size(1);
  const std::vector<T> b = matmul.b.values<T>();
  run_tasks(divide_up(m, rows_a_task), threads, [&](int64_t task) {
    std::vector<T> a_row(k);
    std::vector<T> out_row(n);
    for (int64_t i = task * rows_a_task; i < std::min(m, (task + 1) * rows_a_task); ++i) {
      matmul.a[i].load(a_row.data());
      combine_rows(a_row.data(), k, b.data(), n, out_row.data(), n);
      matmul.out[i].store(out_row.data());
    }
  });
}

void multiply_plainly(const Matmul& matmul, int threads) {
  with_compute_type([&]<class T>(T) { multiply_rows<T>(matmul, threads); }, matmul.a, matmul.b,
                    matmul.out);
}

void matmul_simple(const Call& call) { multiply_plainly(Matmul(call), 1); }

void matmul_tiled(const Call& call) {
  const Matmul matmul(call);
  const auto& [a, b, out] = matmul;
  const bool in_place = out.data() == a.data() || out.data() == b.data();
  if (a.fits_f32() && b.fits_f32() && out.fits_f32() && !in_place) {
    gemm(a, b, out, call.threads());
  } else {
    multiply_plainly(matmul, threads_worth_using(call.threads(), 2.0 * a.count() * b.size(1)));
  }
}

template <class T>
std::vector<T> plain_product(const View& left, const View& right) {
  const int64_t depth = left.size(1);
  const int64_t width = right.size(1);
  const std::vector<T> rows = right.values<T>();
  std::vector<T> product(left.size(0) * width);
  std::vector<T> weights(depth);
  for (int64_t i = 0; i < left.size(0); ++i) {
    left[i].load(weights.data());
    combine_rows(weights.data(), depth, rows.data(), width, product.data() + i * width, width);
  }
  return product;
}

void differentiate(Backward& pass, bool tiled) {
  const auto [a, b, out] = Matmul(pass.call);
  const View upstream = pass.upstream(out.shape());
  const auto multiply = [&](const char* input, const View& left, const View& right) {
    if (!pass.wants(input)) return;
    if (!tiled || !left.fits_f32() || !right.fits_f32()) {
      return with_compute_type([&]<class T>(T) { pass.keep(input, plain_product<T>(left, right)); },
                               left, right);
    }
    std::vector<float> product(left.size(0) * right.size(1));
    gemm(left, right, View(product.data(), left.size(0), right.size(1), right.size(1)),
         pass.call.threads());
    pass.keep(input, std::move(product));
  };
  multiply("a", upstream, b.transposed());
  multiply("b", a.transposed(), upstream);
}

void matmul_backward(Backward& pass) { differentiate(pass, false); }
void matmul_tiled_backward(Backward& pass) { differentiate(pass, true); }

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN_WITH_BACKWARD(matmul_simple, matmul_backward)
KG_BUILTIN_WITH_BACKWARD(matmul_tiled, matmul_tiled_backward)
