#include "kernels/fast/gemm.hpp"

#include "kernels/support/threads.hpp"

namespace kg::kernels {
namespace {

constexpr int64_t few_rows = 6;

// A block of a, one of b and the tile of sums stay in a second-level cache of 1 MiB or near it.
constexpr int64_t block_rows = 384;
constexpr int64_t block_columns = 512;
constexpr int64_t block_depth = 256;

bool has_f32_rows(const View& matrix) {
  return matrix.format() == Format::f32 && matrix.stride(1) == 1;
}

const float* floats(const View& matrix) { return static_cast<const float*>(matrix.data()); }

// `all_rows` is the height of the whole product, of which this is one tile.
void multiply_tile(const View& a, const View& b, const View& out, int64_t all_rows) {
  thread_local Buffer a_buffer;
  thread_local Buffer sum_buffer;
  thread_local RightFactor factor;
  const int64_t rows = out.size(0);
  const int64_t columns = out.size(1);
  const int64_t depth = a.size(1);
  // Dot products stream each column of b, and are best left long.
  const bool by_columns = all_rows <= few_rows && b.stride(0) == 1 && b.format() == Format::f32;
  const int64_t step = by_columns ? 16 * block_depth : block_depth;
  // Pitches that are no power of two spread a tile's rows over the cache's sets.
  const int64_t a_pitch = padded(std::min(depth, step) + 1);
  const int64_t sum_pitch = padded(columns + 1);
  float* a_block = a_buffer.reserve(rows * a_pitch);
  float* sums = sum_buffer.reserve(rows * sum_pitch);

  if (depth == 0) std::fill_n(sums, rows * sum_pitch, 0.0F);
  for (int64_t first = 0; first < depth; first += step) {
    const int64_t count = std::min(step, depth - first);
    a.slice(1, first, count).load(a_block, a_pitch);
    factor.assign(b.slice(0, first, count), all_rows);
    factor.multiply({a_block, a_pitch, sums, sum_pitch, rows, columns, count, first > 0});
  }
  out.store(sums, sum_pitch);
}

// The length of equal pieces of `size`, each a multiple of `unit`, when there are at least
// `pieces`.
int64_t piece_length(int64_t size, int64_t pieces, int64_t unit) {
  return round_up(divide_up(size, pieces), unit);
}

}  // namespace

void RightFactor::assign(const View& b, int64_t rows) {
  const bool few = rows <= few_rows;
  by_columns_ = few && b.stride(0) == 1 && b.stride(1) != 1;
  if (by_columns_) {
    keep_columns(b.transposed());
  } else if (few && has_f32_rows(b) && b.size(1) == padded(b.size(1))) {
    panels_ = {floats(b), b.stride(0), simd().panel_width};
  } else {
    pack(b);
  }
}

void RightFactor::multiply(const Product& product) const {
  if (by_columns_) {
    simd().multiply_by_columns(product, panels_.data, panels_.row_pitch);
  } else {
    simd().multiply_by_panels(product, panels_);
  }
}

void RightFactor::keep_columns(const View& columns) {
  if (has_f32_rows(columns)) {
    panels_ = {floats(columns), columns.stride(0), 0};
    return;
  }
  float* converted = packed_.reserve(columns.count());
  columns.load(converted);
  panels_ = {converted, columns.size(1), 0};
}

void RightFactor::pack(const View& b) {
  const int64_t width = simd().panel_width;
  const int64_t depth = b.size(0);
  float* panel = packed_.reserve(depth * round_up(b.size(1), width));
  panels_ = {panel, width, depth * width};
  for (int64_t left = 0; left < b.size(1); left += width, panel += depth * width) {
    const View part = b.slice(1, left, std::min(width, b.size(1) - left));
    // Stale padding could hold subnormal numbers, which are slow to multiply.
    if (part.size(1) < width) std::fill_n(panel, depth * width, 0.0F);
    if (b.stride(0) == 1 && b.stride(1) != 1) {
      pack_columns(part.transposed(), panel);
    } else {
      part.load(panel, width);
    }
  }
}

// Reads along the contiguous axis, and transposes within the cache.
void RightFactor::pack_columns(const View& columns, float* panel) {
  const int64_t width = simd().panel_width;
  const int64_t depth = columns.size(1);
  const int64_t pitch = padded(depth + 1);
  float* staged = staging_.reserve(width * pitch);
  columns.load(staged, pitch);
  View(staged, columns.size(0), depth, pitch).transposed().load(panel, width);
}

void gemm(const View& a, const View& b, const View& out, int threads) {
  const int64_t m = out.size(0);
  const int64_t n = out.size(1);
  if (m == 0 || n == 0) return;
  // With few rows the time goes into reading b, at the price of about 16 rows' arithmetic.
  threads = threads_worth_using(threads, 2.0 * b.count() * std::max<int64_t>(m, 16));
  int64_t down = divide_up(m, block_rows);
  int64_t across = divide_up(n, block_columns);
  if (m >= n) {
    down = std::max(down, divide_up(round_up(down * across, threads), across));
  } else {
    across = std::max(across, divide_up(round_up(down * across, threads), down));
  }
  const int64_t height = piece_length(m, down, few_rows);
  const int64_t width = piece_length(n, across, simd().panel_width);
  across = divide_up(n, width);
  run_tasks(divide_up(m, height) * across, threads, [&](int64_t task) {
    const int64_t top = task / across * height;
    const int64_t left = task % across * width;
    const int64_t rows = std::min(height, m - top);
    const int64_t columns = std::min(width, n - left);
    multiply_tile(a.slice(0, top, rows), b.slice(1, left, columns),
                  out.slice(0, top, rows).slice(1, left, columns), m);
  });
}

}  // namespace kg::kernels
