#include "ops/gradients.hpp"
#include "ops/lowrank_attention/model.hpp"

namespace kg {

LowrankGeometry::LowrankGeometry(const Params& params)
    : batch(params.integer("batch")),
      seq_len(params.integer("seq_len")),
      d(params.integer("d")),
      heads(params.integer("heads")),
      dk(heads > 0 ? d / heads : 0),
      rank(params.integer("rank")),
      block(params.text("mask").starts_with("block") ? params.integer("block")
            : params.text("mask") != "none"          ? 1
                                                     : 0),
      append(params.flag("with_cache") ? std::min(params.integer("append"), seq_len) : 0),
      alibi(params.text("mask").ends_with("alibi")) {}

double LowrankGeometry::bias(int64_t head, int64_t query, int64_t key) const {
  if (block > 0 && key / block > query / block) return -INFINITY;
  return alibi ? -std::exp2(-8.0 * (head + 1) / heads) * std::abs(query - key) : 0;
}

double LowrankGeometry::flops() const {
  return 2.0 * batch * seq_len * d * (4.0 * d + 2.0 * seq_len + dk) + 2.0 * dk * dk * rank;
}

namespace {

// Gives the scores a deviation of about 1.
double u_deviation(const LowrankGeometry& g) {
  return std::pow(std::max(1.0, 1.0 * g.rank * (g.rank + g.dk)), -0.25);
}

// Every result depends on the whole layer, so each is one row.
Sampling whole(const Problem& problem) { return {{}, problem.op->flops(problem)}; }

class LowrankGradients final : public Gradients {
 public:
  std::vector<std::string> tensors() const override {
    return {"x", "wq", "wk", "wv", "wo", "u", "out", "loss"};
  }
  Sampling sampling(const Problem& problem, const TensorSpec& /*gradient*/) const override {
    return whole(problem);
  }
  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    return lowrank_reference(problem, inputs, rows);
  }
};

class LowrankAttention final : public Op {
 public:
  std::string_view name() const override { return "lowrank_attention"; }
  std::string_view summary() const override {
    return "a self-attention layer whose scores are (q u)(k u)^T / sqrt(d / heads)";
  }

  std::vector<ParamSpec> params() const override {
    return {size_param("batch", 1),
            size_param("seq_len"),
            size_param("d"),
            size_param("heads"),
            size_param("rank"),
            choice_param("mask",
                         {"none", "causal", "causal_alibi", "block_causal", "block_causal_alibi"}),
            integer_param("block", 2),
            flag_param("with_loss"),
            flag_param("with_cache"),
            integer_param("append", 1)};
  }

  void complete(Params& params) const override {
    if (const bool* masked = std::get_if<bool>(&params.at("mask"))) {
      if (*masked)
        throw Error(R"([lowrank_attention] "mask": true is ambiguous; write "causal", for one)");
      params["mask"] = "none";
    }
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const LowrankGeometry g(params);
    const DType dtype = dtype_param(params);
    const std::vector<std::string> axes{"batch", "row", "column"};
    std::vector<TensorSpec> specs{input_tensor("x", dtype, {g.batch, g.seq_len, g.d}, axes)};
    for (const char* weight : {"wq", "wk", "wv", "wo"}) {
      specs.push_back(input_tensor(weight, dtype, {g.d, g.d}));
      specs.back().fill = Fill::normal(0, 1 / std::sqrt(std::max<double>(g.d, 1)));
    }
    specs.push_back(input_tensor("u", dtype, {g.dk, g.rank}));
    specs.back().fill = Fill::normal(0, u_deviation(g));
    specs.push_back(output_tensor("out", dtype, {g.batch, g.seq_len, g.d}, axes));
    if (params.flag("with_loss"))
      specs.push_back(output_tensor("loss", dtype == DType::f64 ? dtype : DType::f32, {}));
    if (params.flag("with_cache")) {
      specs.push_back(output_tensor("appended", dtype, {g.batch, g.append, g.d}, axes));
      for (const char* cache : {"k_cache", "v_cache"})
        specs.push_back(output_tensor(cache, dtype, {g.batch, g.heads, g.seq_len, g.dk},
                                      {"batch", "head", "row", "column"}));
    }
    return specs;
  }

  void check(const Problem& problem) const override {
    const Params& params = problem.params;
    const LowrankGeometry g(params);
    if (g.dk == 0 || g.d % g.heads != 0)
      throw Error(
          "[lowrank_attention] expected d to be a positive multiple of heads but got {} and {}",
          g.d, g.heads);
    if (params.integer("block") < 1)
      throw Error("[lowrank_attention] expected a block of 1 or more but got 0");
    if (params.flag("with_cache") && (g.append < 1 || g.append != params.integer("append"))) {
      throw Error("[lowrank_attention] expected append within 1 to seq_len, {}, but got {}",
                  g.seq_len, params.integer("append"));
    }
    Op::check(problem);
  }

  // The folded form's, whichever form runs.
  double flops(const Problem& problem) const override {
    return LowrankGeometry(problem.params).flops();
  }

  Sampling sampling(const Problem& problem, const TensorSpec& /*output*/) const override {
    return whole(problem);
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    return lowrank_reference(problem, inputs, rows);
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& /*declared*/) const override {
    // A new u at the same address shows a kernel that keeps M = u u^T for too long.
    const double deviation = u_deviation(LowrankGeometry(problem.params));
    std::vector<Probe> probes{
        {"a new u and nothing else changed", {{"u", normal_rule(0, deviation)}}},
        {"u zero, so that the mask alone weighs the keys", {{"u", normal_rule(0, 0)}}}};
    // In a narrow dtype, scores so large would be too coarse to judge.
    if (Precision(problem, problem.dtype()).storage < 1e-6 && problem.accumulate <= Accumulate::f32)
      probes.push_back(
          {"scores beyond where exp overflows", {{"u", normal_rule(0, 7 * deviation)}}});
    return probes;
  }

  // Most sizes near d are not multiples of the heads.
  std::vector<Params> neighbours(const Params& params) const override {
    const LowrankGeometry g(params);
    const auto shaped = [](int64_t heads, int64_t dk) {
      return Params{{"heads", heads}, {"d", heads * dk}};
    };
    return {shaped(1, g.dk),           shaped(3, g.dk),  shaped(g.heads, g.dk + 1),
            shaped(g.heads, 2 * g.dk), {{"rank", g.dk}}, {{"block", params.integer("block") + 1}},
            {{"append", g.seq_len}}};
  }

  const Gradients* gradients() const override {
    static const LowrankGradients gradients;
    return &gradients;
  }
};

}  // namespace

const Op& lowrank_attention_op() {
  static const LowrankAttention op;
  return op;
}

}  // namespace kg
