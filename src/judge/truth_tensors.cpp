#include "judge/truth_tensors.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/fill.hpp"

namespace kg {

Tensors truth_tensors(const TensorSpec& output, const RowView& view, const Standard& standard,
                      const Reference& reference, const std::vector<int64_t>& rows) {
  const auto blank = [&] {
    return make_filled(DType::f64, output.layout.shape, Fill::constant(NAN), 0);
  };
  const Tensor truth = blank();
  const Tensor loose = blank();
  const Tensor tight = blank();
  const int64_t width = view.width();
  const int64_t together = (1 << 18) / (width + 1) + 1;
  for (int64_t done = 0; done < std::ssize(rows) && width > 0; done += together) {
    const std::vector some(rows.begin() + done,
                           rows.begin() + std::min(done + together, std::ssize(rows)));
    const ExpectedByOutput expected = reference.rows({{output.name, some}});
    const std::vector<Expected>& elements = expected.at(output.name);
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      const int64_t position = view.position(some[i / width], i % width);
      truth.write(position, std::array{elements[i].value});
      loose.write(position, std::array{standard.limit(Level::loose, elements[i])});
      tight.write(position, std::array{standard.limit(Level::tight, elements[i])});
    }
  }
  return {{"reference." + output.name, truth},
          {"budget." + output.name, loose},
          {"tight_budget." + output.name, tight}};
}

}  // namespace kg
