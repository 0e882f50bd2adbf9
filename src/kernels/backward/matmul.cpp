#include "kernels/backward/passes.hpp"
#include "kernels/fast/gemm.hpp"
#include "kernels/support/math.hpp"

namespace kg::kernels {
namespace {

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
  const View a = pass.call.tensor_sized_by("a", {"m", "k"});
  const View b = pass.call.tensor_sized_by("b", {"k", "n"});
  require(a.size(1) == b.size(0), "a must have as many columns as b has rows");
  const View upstream = pass.upstream(std::array{a.size(0), b.size(1)});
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

}  // namespace

void matmul_backward(Backward& pass) { differentiate(pass, false); }
void matmul_tiled_backward(Backward& pass) { differentiate(pass, true); }

}  // namespace kg::kernels
