#include "judge/error_grid.hpp"

#include <algorithm>
#include <cmath>

namespace kg {
namespace {

constexpr int64_t max_grid_columns = 64;
constexpr int64_t max_grid_rows = 32;
constexpr std::string_view bin_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOP";

// How many of `size` indices fall into one of `cells` even cells.
int64_t cell_size(int64_t cell, int64_t cells, int64_t size) {
  const auto start = [&](int64_t i) { return (i * size + cells - 1) / cells; };
  return start(cell + 1) - start(cell);
}

// A bin includes its upper end, so that an error at the limit is not shown as beyond it.
int bin_of(double overshoot) {
  constexpr int last = bin_letters.size() - 1;
  const double bin = std::ceil(4 * std::log10(overshoot)) + 8;
  return bin < last ? static_cast<int>(std::max(bin, 0.0)) : last;
}

}  // namespace

ErrorGrid::ErrorGrid(const TensorSpec& output)
    : columns_(output.layout.shape.empty() ? 1 : output.layout.shape.back()),
      rows_(output.layout.count() / std::max<int64_t>(columns_, 1)),
      grid_columns_(std::min(columns_, max_grid_columns)),
      grid_rows_(std::min(rows_, max_grid_rows)),
      cells_(grid_rows_ * grid_columns_) {}

ErrorGrid::Cell& ErrorGrid::cell_at(int64_t position) {
  const int64_t grid_row = position / columns_ * grid_rows_ / rows_;
  return cells_[grid_row * grid_columns_ + position % columns_ * grid_columns_ / columns_];
}

void ErrorGrid::add_error(int64_t position, double overshoot) {
  const int bin = bin_of(overshoot);
  Cell& cell = cell_at(position);
  cell.worst_bin = std::max(cell.worst_bin, bin);
  if (bin >= std::ssize(histogram_)) histogram_.resize(bin + 1);
  ++histogram_[bin];
}

ErrorMap ErrorGrid::map(bool is_checked) const {
  ErrorMap map{rows_, columns_, {}};
  for (int64_t row = 0; row < grid_rows_; ++row) {
    std::string& cells = map.cells.emplace_back();
    std::string shades;
    for (int64_t column = 0; column < grid_columns_; ++column) {
      const auto [wrong, bin] = cells_[row * grid_columns_ + column];
      const int64_t size =
          cell_size(row, grid_rows_, rows_) * cell_size(column, grid_columns_, columns_);
      cells += wrong > 0                ? static_cast<char>('0' + (9 * wrong + size - 1) / size)
               : is_checked || bin >= 0 ? '.'
                                        : '?';
      shades += bin >= 0 ? bin_letters[bin] : '?';
    }
    if (!histogram_.empty()) map.shades.push_back(std::move(shades));
  }
  return map;
}

}  // namespace kg
