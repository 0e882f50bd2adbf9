#include "kernels/attention.hpp"
#include "kernels/fast/gemm.hpp"
#include "kernels/support/threads.hpp"

namespace kg::kernels {
namespace {

constexpr int64_t tile_keys = 256;   // converted and packed together
constexpr int64_t band_rows = 24;    // their scores for one tile stay in the first-level cache
constexpr int64_t block_rows = 480;  // share the cost of packing a tile
constexpr int64_t score_pitch = padded(tile_keys + 1);

// The queries of one KV head are its rows, ordered by index and then head, so that neighbouring
// rows see nearly the same keys. A block is a run of them.
struct Block {
  int64_t batch;
  int64_t kv_head;
  int64_t first_row;
  int64_t rows;
};

// Attention by online softmax, one tile of keys at a time. Each thread keeps one, for its buffers.
class BlockAttender {
 public:
  void attend(const Attention& attention, const Block& block) {
    attention_ = &attention;
    dim_ = attention.q.size(3);
    pitch_ = padded(dim_);
    load_queries(block);
    const KeyRange seen = seen_by(0, block.rows);
    const int64_t all_rows = attention.group() * attention.q.size(2);
    const View k = attention.k[block.batch][block.kv_head];
    const View v = attention.v[block.batch][block.kv_head];
    // Tiles start at multiples of their size, so a row's result does not depend on its block.
    for (int64_t first = seen.first / tile_keys * tile_keys; first < seen.end; first += tile_keys) {
      const KeyRange tile{first, std::min(first + tile_keys, seen.end)};
      keys_.assign(k.slice(0, first, tile.size()).transposed(), all_rows);
      values_.assign(v.slice(0, first, tile.size()), all_rows);
      for (int64_t top = 0; top < block.rows; top += band_rows) {
        attend_band(top, std::min(band_rows, block.rows - top), tile);
      }
    }
    store_results();
  }

 private:
  struct Row {
    Query query;
    KeyRange visible;
    float maximum = minus_infinity<float>;
    float total = 0;
  };

  void load_queries(const Block& block) {
    queries_ = query_buffer_.reserve(block.rows * pitch_);
    sums_ = sum_buffer_.reserve(block.rows * pitch_);
    scores_ = score_buffer_.reserve(band_rows * score_pitch);
    std::fill_n(queries_, block.rows * pitch_, 0.0F);
    std::fill_n(sums_, block.rows * pitch_, 0.0F);
    rows_.clear();
    const int64_t group = attention_->group();
    for (int64_t i = 0; i < block.rows; ++i) {
      const int64_t row = block.first_row + i;
      const Query query{block.batch, block.kv_head * group + row % group, row / group};
      rows_.push_back({query, attention_->visible_keys(query)});
      query.row_of(attention_->q).load(queries_ + i * pitch_);
    }
  }

  // Both ends of a row's visible keys only move forward from row to row.
  KeyRange seen_by(int64_t top, int64_t count) const {
    return {rows_[top].visible.first, rows_[top + count - 1].visible.end};
  }

  void attend_band(int64_t top, int64_t count, KeyRange tile) {
    const KeyRange seen = seen_by(top, count);
    if (seen.end <= tile.first || seen.first >= tile.end) return;
    tile.end = std::min(tile.end, seen.end);
    const float* queries = queries_ + top * pitch_;
    float* sums = sums_ + top * pitch_;
    keys_.multiply({queries, pitch_, scores_, score_pitch, count, tile.size(), dim_, false});
    for (int64_t i = 0; i < count; ++i) {
      float* scores = scores_ + i * score_pitch;
      finish_scores(rows_[top + i], tile, scores);
      weigh(rows_[top + i], scores, padded(tile.size()), sums + i * pitch_);
    }
    values_.multiply({scores_, score_pitch, sums, pitch_, count, dim_, tile.size(), true});
  }

  // Scales and biases one row's scores, and hides the keys it cannot see and the padding.
  void finish_scores(const Row& row, KeyRange tile, float* scores) {
    const KeyRange visible{std::clamp(row.visible.first, tile.first, tile.end),
                           std::clamp(row.visible.end, tile.first, tile.end)};
    float* first = scores + (visible.first - tile.first);
    simd_.scale(scores, padded(tile.size()), attention_->scale);
    if (attention_->has_bias()) attention_->add_bias(row.query, visible, first, spare_.data());
    std::fill(scores, first, minus_infinity<float>);
    std::fill(first + visible.size(), scores + padded(tile.size()), minus_infinity<float>);
  }

  // Turns scores into weights, and rescales what the row has summed if its maximum has risen.
  void weigh(Row& row, float* scores, int64_t count, float* sums) const {
    const float maximum = simd_.maximum(scores, count);
    if (maximum > row.maximum) {
      const float decay = std::exp(row.maximum - maximum);
      simd_.scale(sums, pitch_, decay);
      row.total *= decay;
      row.maximum = maximum;
    }
    row.total += simd_.exponentiate(scores, count, safe_shift(row.maximum));
  }

  void store_results() const {
    float* sums = sums_;
    for (const Row& row : rows_) {
      if (row.total != 0) simd_.scale(sums, pitch_, 1 / row.total);
      row.query.row_of(attention_->out).store(sums);
      sums += pitch_;
    }
  }

  const Simd& simd_ = simd();
  const Attention* attention_ = nullptr;
  int64_t dim_ = 0;
  int64_t pitch_ = 0;
  std::vector<Row> rows_;
  Buffer query_buffer_;
  Buffer sum_buffer_;
  Buffer score_buffer_;
  float* queries_ = nullptr;
  float* sums_ = nullptr;
  float* scores_ = nullptr;
  std::array<float, tile_keys> spare_{};
  RightFactor keys_;
  RightFactor values_;
};

void attention_flash(const Call& call) { attend_in_tiles(Attention(call), call.threads()); }

}  // namespace

void attend_in_tiles(const Attention& attention, int offered_threads) {
  if (attention.out.count() == 0) return;
  const int64_t rows = attention.group() * attention.q.size(2);
  // With few rows the time goes into reading k and v, at the price of about 16 rows' arithmetic.
  const double operations = 4.0 * attention.k.count() * std::max<int64_t>(rows, 16);
  const int threads = threads_worth_using(offered_threads, operations);
  if (!attention.fits_f32()) return attend_plainly(attention, threads);

  const int64_t kv_heads = attention.k.size(1);
  const int64_t heads_in_all = attention.q.size(0) * kv_heads;
  const int64_t least_blocks = threads == 1 ? 1 : divide_up(2 * threads, heads_in_all);
  const int64_t wanted_blocks = std::max(least_blocks, divide_up(rows, block_rows));
  const int64_t height = round_up(divide_up(rows, wanted_blocks), band_rows);
  const int64_t blocks = divide_up(rows, height);
  run_tasks(heads_in_all * blocks, threads, [&](int64_t task) {
    thread_local BlockAttender attender;
    const int64_t head = task / blocks;
    // Last rows first: under a causal mask they take longest.
    const int64_t top = (blocks - 1 - task % blocks) * height;
    attender.attend(attention,
                    {head / kv_heads, head % kv_heads, top, std::min(height, rows - top)});
  });
}

}  // namespace kg::kernels

KG_BUILTIN_WITH_BACKWARD(attention_flash, attention_threaded_backward)
