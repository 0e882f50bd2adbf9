#include "kernels/attention.hpp"
#include "kernels/support/math.hpp"
#include "kernels/support/threads.hpp"

namespace kg::kernels {
namespace {

template <class T>
void attend_to_kv_head(const Attention& attention, int64_t batch, int64_t kv_head) {
  const int64_t dim = attention.q.size(3);
  const int64_t length = attention.kv_length(batch);
  const std::vector<T> keys = attention.k[batch][kv_head].slice(0, 0, length).values<T>();
  const std::vector<T> values = attention.v[batch][kv_head].slice(0, 0, length).values<T>();
  const T scale = attention.scale;
  std::vector<T> row(dim);
  std::vector<T> scores;
  std::vector<T> spare(length);

  const auto attend = [&](const Query& query) {
    const KeyRange visible = attention.visible_keys(query);
    query.row_of(attention.q).load(row.data());
    scores.resize(visible.size());
    for (int64_t j = 0; j < visible.size(); ++j) {
      const T* key = &keys[(visible.first + j) * dim];
      scores[j] = scale * sum_of(0, dim, [&](int64_t d) { return row[d] * key[d]; });
    }
    attention.add_bias(query, visible, scores.data(), spare.data());
    exponentiate(scores);
    const T* first_value = values.data() + visible.first * dim;
    combine_rows(scores.data(), visible.size(), first_value, dim, row.data(), dim);
    normalize(row.data(), dim, sum(scores));
    query.row_of(attention.out).store(row.data());
  };

  for (int64_t member = 0; member < attention.group(); ++member) {
    const int64_t head = kv_head * attention.group() + member;
    for (int64_t i = 0; i < attention.q.size(2); ++i) attend({batch, head, i});
  }
}

void attention_simple(const Call& call) { attend_plainly(Attention(call), 1); }

}  // namespace

void attend_plainly(const Attention& attention, int threads) {
  if (attention.out.count() == 0) return;
  const auto attend = attention.fits_f32() ? attend_to_kv_head<float> : attend_to_kv_head<double>;
  const int64_t kv_heads = attention.k.size(1);
  run_tasks(attention.q.size(0) * kv_heads, threads,
            [&](int64_t task) { attend(attention, task / kv_heads, task % kv_heads); });
}

}  // namespace kg::kernels

KG_BUILTIN_WITH_BACKWARD(attention_simple, attention_backward)
