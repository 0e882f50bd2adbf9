#include "judge/screen.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

#include "base/parallel.hpp"

namespace kg {
namespace {

struct RowSums {
  double total = 0;
  double squares = 0;
  double zeros = 0;

  void add(std::span<const double> values) {
    // In lanes, so that the compiler may use vector instructions.
    constexpr size_t lanes = 4;
    std::array<double, lanes> totals{}, squared{}, zero{};
    const auto add_one = [&](size_t lane, double value) {
      totals[lane] += value;
      squared[lane] += value * value;
      zero[lane] += value == 0 ? 1.0 : 0.0;
    };
    size_t at = 0;
    for (; at + lanes <= values.size(); at += lanes) {
      for (size_t lane = 0; lane < lanes; ++lane) add_one(lane, values[at + lane]);
    }
    for (; at < values.size(); ++at) add_one(0, values[at]);
    for (size_t lane = 0; lane < lanes; ++lane) {
      total += totals[lane];
      squares += squared[lane];
      zeros += zero[lane];
    }
  }
};

constexpr size_t measure_count = 7;

// The larger, the more unusual. NaN is not unusual at all.
std::array<double, measure_count> measures(const RowSums& before, const RowSums& row,
                                           const RowSums& after) {
  const auto ratio = [&](const RowSums& other) {
    return std::max(row.squares / other.squares, other.squares / row.squares);
  };
  const bool is_copy =
      row.squares > 0 && row.squares == before.squares && row.total == before.total;
  return {std::isnan(row.squares) ? INFINITY : row.squares,
          -row.squares,
          row.total,
          -row.total,
          row.zeros > 0 ? row.zeros : NAN,
          is_copy ? 1 : NAN,
          std::min(ratio(before), ratio(after))};
}

// The top rows by one measure. Ties go to the later row, in whatever order they come.
class Leaders {
 public:
  void offer(double measure, int64_t row) {
    if (!(measure >= best_.front().first) || std::pair(measure, row) < best_.front()) return;
    best_.front() = {measure, row};
    if (best_.back() < best_.front()) std::swap(best_.front(), best_.back());
  }

  const auto& best() const { return best_; }

 private:
  std::array<std::pair<double, int64_t>, 2> best_{{{-INFINITY, -1}, {-INFINITY, -1}}};
};

// For the rows from `first` up to `end`.
std::vector<RowSums> sum_rows(const Tensor& ordered, int64_t width, int64_t first, int64_t end) {
  std::vector<RowSums> sums(end - first);
  std::array<double, 2048> block;
  for (int64_t at = first * width; at < end * width; at += std::ssize(block)) {
    std::span values(block.data(), std::min(std::ssize(block), end * width - at));
    ordered.read(at, values);
    for (int64_t row = at / width, column = at % width; !values.empty(); ++row, column = 0) {
      const size_t count = std::min<size_t>(width - column, values.size());
      sums[row - first].add(values.first(count));
      values = values.subspan(count);
    }
  }
  return sums;
}

}  // namespace

std::vector<int64_t> unusual_rows(const RowView& view, const Tensor& tensor) {
  const Tensor ordered = view.in_row_order(tensor);
  const int64_t rows_a_task = std::max<int64_t>(16, (1 << 17) / view.width());
  std::array<Leaders, measure_count> overall;
  std::mutex mutex;
  parallel_for((view.rows() - 1) / rows_a_task + 1, 1, [&](int64_t task, int64_t last_task) {
    std::array<Leaders, measure_count> own;
    for (; task < last_task; ++task) {
      // With a neighbour on each side. The sample always holds the first row and the last.
      const int64_t first = std::max<int64_t>(task * rows_a_task - 1, 0);
      const std::vector<RowSums> sums = sum_rows(
          ordered, view.width(), first, std::min((task + 1) * rows_a_task + 1, view.rows()));
      for (int64_t i = 1; i + 1 < std::ssize(sums); ++i) {
        const auto row = measures(sums[i - 1], sums[i], sums[i + 1]);
        for (size_t m = 0; m < measure_count; ++m) own[m].offer(row[m], first + i);
      }
    }
    const std::scoped_lock lock(mutex);
    for (size_t m = 0; m < measure_count; ++m) {
      for (const auto& [measure, row] : own[m].best()) overall[m].offer(measure, row);
    }
  });

  std::vector<int64_t> rows;
  for (const Leaders& leaders : overall) {
    for (const auto& leader : leaders.best()) {
      if (leader.second >= 0) rows.push_back(leader.second);
    }
  }
  return rows;
}

}  // namespace kg
