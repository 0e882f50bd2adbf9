#include "kernels/attention.hpp"
#include "kernels/support/math.hpp"
#include "kernels/support/threads.hpp"

namespace kg::kernels {
namespace {

template <class T>
class AttentionGradients {
 public:
  AttentionGradients(Backward& pass, const Attention& attention, const View& upstream)
      : pass_(pass),
        attention_(attention),
        upstream_(upstream),
        dim_(attention.q.size(3)),
        of_q_(attention.q.count()),
        of_k_(attention.k.count()),
        of_v_(attention.k.count()) {
    if (!pass.wants("mask")) return;
    const View mask = pass.call.tensor("mask");
    of_mask_.resize(mask.count());
    int64_t step = 1;
    for (int axis = mask.rank() - 1; axis >= 0; step *= mask.size(axis--))
      mask_steps_[4 - mask.rank() + axis] = mask.size(axis) == 1 ? 0 : step;
  }

  void compute(int threads) {
    const int64_t kv_heads = attention_.k.size(1);
    // Heads may share a mask, and would then add to the same elements.
    run_tasks(attention_.q.size(0) * kv_heads, of_mask_.empty() ? threads : 1,
              [&](int64_t task) { add_kv_head(task / kv_heads, task % kv_heads); });
    pass_.keep("q", std::move(of_q_));
    pass_.keep("k", std::move(of_k_));
    pass_.keep("v", std::move(of_v_));
    pass_.keep("mask", std::move(of_mask_));
  }

 private:
  struct KvHead {
    std::vector<T> keys;
    std::vector<T> values;
    int64_t start;  // of its gradients
  };

  void add_kv_head(int64_t batch, int64_t kv_head) {
    const View& k = attention_.k;
    const int64_t length = attention_.kv_length(batch);
    const KvHead head{k[batch][kv_head].slice(0, 0, length).template values<T>(),
                      attention_.v[batch][kv_head].slice(0, 0, length).template values<T>(),
                      (batch * k.size(1) + kv_head) * k.size(2) * dim_};
    for (int64_t member = 0; member < attention_.group(); ++member) {
      for (int64_t i = 0; i < attention_.q.size(2); ++i)
        add_query({batch, kv_head * attention_.group() + member, i}, head);
    }
  }

  std::vector<T> dots(const std::vector<T>& row, const std::vector<T>& matrix,
                      KeyRange keys) const {
    std::vector<T> result(keys.size());
    for (int64_t j = 0; j < keys.size(); ++j) {
      const T* other = matrix.data() + (keys.first + j) * dim_;
      result[j] = sum_of(0, dim_, [&](int64_t d) { return row[d] * other[d]; });
    }
    return result;
  }

  void add_outer_product(const std::vector<T>& weights, const std::vector<T>& row, T* sums) const {
    for (const T weight : weights) {
      for (int64_t d = 0; d < dim_; ++d) sums[d] += weight * row[d];
      sums += dim_;
    }
  }

  void add_query(const Query& query, const KvHead& head) {
    const KeyRange keys = attention_.visible_keys(query);
    const T scale = attention_.scale;
    const std::vector<T> q = query.row_of(attention_.q).values<T>();
    const std::vector<T> upstream = query.row_of(upstream_).values<T>();
    std::vector<T> p = dots(q, head.keys, keys);
    std::vector<T> spare(p.size());
    for (T& score : p) score *= scale;
    attention_.add_bias(query, keys, p.data(), spare.data());
    exponentiate(p);
    normalize(p.data(), keys.size(), sum(p));

    std::vector<T> ds = dots(upstream, head.values, keys);
    const T delta = sum_of(0, keys.size(), [&](int64_t j) { return p[j] * ds[j]; });
    const int64_t mask_row =
        query.batch * mask_steps_[0] + query.head * mask_steps_[1] + query.index * mask_steps_[2];
    for (int64_t j = 0; j < keys.size(); ++j) {
      ds[j] = p[j] * (ds[j] - delta);
      if (!of_mask_.empty()) of_mask_[mask_row + (keys.first + j) * mask_steps_[3]] += ds[j];
      ds[j] *= scale;
    }
    const int64_t row =
        (query.batch * attention_.q.size(1) + query.head) * attention_.q.size(2) + query.index;
    const int64_t first = keys.first * dim_;
    combine_rows(ds.data(), keys.size(), head.keys.data() + first, dim_, of_q_.data() + row * dim_,
                 dim_);
    add_outer_product(ds, q, of_k_.data() + head.start + first);
    add_outer_product(p, upstream, of_v_.data() + head.start + first);
  }

  Backward& pass_;
  const Attention& attention_;
  View upstream_;
  int64_t dim_;
  std::vector<T> of_q_;
  std::vector<T> of_k_;
  std::vector<T> of_v_;
  std::vector<double> of_mask_;
  std::array<int64_t, 4> mask_steps_{};
};

void differentiate(Backward& pass, int threads) {
  const Attention attention(pass.call);
  const View upstream = pass.upstream(attention.q.shape());
  threads = threads_worth_using(threads, 10.0 * attention.q.count() * attention.k.size(2));
  if (attention.fits_f32() && upstream.fits_f32()) {
    AttentionGradients<float>(pass, attention, upstream).compute(threads);
  } else {
    AttentionGradients<double>(pass, attention, upstream).compute(threads);
  }
}

}  // namespace

void attention_backward(Backward& pass) { differentiate(pass, 1); }
void attention_threaded_backward(Backward& pass) { differentiate(pass, pass.call.threads()); }

}  // namespace kg::kernels
