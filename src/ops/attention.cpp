#include "ops/attention/parts.hpp"

namespace kg {
namespace {

// Turns `"causal": true` into an alignment, where it cannot matter which.
std::string causal_alignment(const Params& params, bool causal) {
  if (!causal) return "none";
  if (params.integer("q_len") != params.integer("kv_len") || params.flag("ragged")) {
    throw Error(
        "[attention] \"causal\": true is ambiguous when there are not as many keys as queries; "
        "write \"bottom_right\" or \"top_left\"");
  }
  return "bottom_right";
}

class Attention final : public Op {
 public:
  std::string_view name() const override { return "attention"; }
  std::string_view summary() const override {
    return "softmax(scale * q k^T + mask) v, with grouped heads";
  }

  std::vector<ParamSpec> params() const override {
    return {size_param("batch", 1),
            size_param("heads"),
            derived_param("kv_heads", ParamSpec::Kind::size, "heads"),
            size_param("q_len"),
            size_param("kv_len"),
            size_param("head_dim"),
            derived_param("scale", ParamSpec::Kind::number, "head_dim^-1/2"),
            choice_param("causal", {"none", "bottom_right", "top_left"}),
            integer_param("window", 0),
            integer_param("block", 1),
            choice_param("mask", {"none", "bool", "additive"}),
            flag_param("alibi"),
            flag_param("ragged")};
  }

  void complete(Params& params) const override {
    params.emplace("kv_heads", params.integer("heads"));
    params.emplace("scale", 1 / std::sqrt(std::max(params.number("head_dim"), 1.0)));
    if (const bool* causal = std::get_if<bool>(&params.at("causal"))) {
      params["causal"] = causal_alignment(params, *causal);
    }
    if (const bool* masked = std::get_if<bool>(&params.at("mask"))) {
      if (*masked)
        throw Error(R"([attention] "mask": true is ambiguous; write "bool" or "additive")");
      params["mask"] = "none";
    }
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const AttentionGeometry g(params);
    const DType dtype = dtype_param(params);
    const Shape query_shape{g.batch, g.heads, g.q_len, g.head_dim};
    const Shape key_shape{g.batch, g.kv_heads, g.kv_len, g.head_dim};
    std::vector<TensorSpec> specs{input_tensor("q", dtype, query_shape),
                                  input_tensor("k", dtype, key_shape),
                                  input_tensor("v", dtype, key_shape)};
    if (const std::string& mask = params.text("mask"); mask != "none") {
      specs.push_back(input_tensor("mask", mask == "bool" ? DType::boolean : dtype,
                                   {g.batch, g.heads, g.q_len, g.kv_len}));
    }
    if (params.flag("alibi")) {
      if (g.heads > 1 << 20) throw Error("[attention] {} heads are too many for ALiBi", g.heads);
      std::vector<double> slopes(std::max<int64_t>(g.heads, 1));
      for (int64_t h = 0; h < g.heads; ++h) slopes[h] = std::exp2(-8.0 * (h + 1) / g.heads);
      specs.push_back(input_tensor("alibi_slopes", DType::f32, {g.heads}));
      specs.back().fill = Fill::values(std::move(slopes));
    }
    if (params.flag("ragged")) {
      specs.push_back(input_tensor("kv_lens", DType::i32, {g.batch}));
      specs.back().fill = Fill::integers(std::min<int64_t>(g.kv_len, 1), g.kv_len + 1.0);
    }
    specs.push_back(output_tensor("out", dtype, query_shape, {"batch", "head", "row", "column"}));
    return specs;
  }

  void check(const Problem& problem) const override {
    const AttentionGeometry g(problem.params);
    if (g.heads > 0 && (g.kv_heads == 0 || g.heads % g.kv_heads != 0)) {
      throw Error("[attention] expected kv_heads to divide heads but got {} and {}", g.kv_heads,
                  g.heads);
    }
    if (g.block < 1) throw Error("[attention] expected a block of 1 or more but got {}", g.block);
    for (const TensorSpec& own : tensors(problem.params)) {
      const Layout& layout = problem.tensor(own.name).layout;
      if (own.name != "mask") {
        require_shape(problem, own.name, own.layout.shape);
      } else if (!broadcasts_to(layout.shape, own.layout.shape)) {
        throw Error("[attention] expected a mask that broadcasts to {} but got {}",
                    to_string(own.layout.shape), to_string(layout.shape));
      }
      if (own.name != "kv_lens" && own.layout.dtype != DType::boolean) {
        require_floating(problem, own.name);
      } else if (is_floating(layout.dtype) ||
                 (own.name == "mask" && layout.dtype != DType::boolean)) {
        throw Error("[attention] expected {} to be {} but got {}", own.name,
                    name_of(own.layout.dtype), name_of(layout.dtype));
      }
    }
  }

  void check_values(const Problem& problem, const Tensors& inputs) const override {
    const AttentionGeometry g(problem.params);
    for (const int64_t length : g.key_lengths(inputs)) {
      if (length < 0 || length > g.kv_len) {
        throw Error("[attention] expected kv_lens within 0 to {} but got {}", g.kv_len, length);
      }
    }
  }

  std::optional<int> block_axis(const TensorSpec& tensor) const override {
    const bool is_operand = tensor.name == "q" || tensor.name == "k" || tensor.name == "v";
    return is_operand ? -1 : Op::block_axis(tensor);
  }

  double flops(const Problem& problem) const override {
    const AttentionGeometry g(problem.params);
    double pairs = 0;
    for (int64_t i = 0; i < g.q_len; ++i) {
      const auto [begin, end] = g.visible(g.position(i, g.kv_len), g.kv_len);
      pairs += static_cast<double>(end - begin);
    }
    return 4 * pairs * g.batch * g.heads * g.head_dim;
  }

  Sampling sampling(const Problem& problem, const TensorSpec& /*output*/) const override {
    const AttentionGeometry g(problem.params);
    return {{0, 1, 2}, (18.0 * g.head_dim + 200) * (g.kv_len + 8)};
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    ExpectedByOutput result;
    result["out"] = attention_reference(problem, inputs, rows.at("out"));
    return result;
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& declared) const override {
    return attention_probes(problem, declared);
  }

  // Features that the case leaves off stay off, since its kernels need not have them.
  std::vector<Params> neighbours(const Params& params) const override {
    const AttentionGeometry g(params);
    const auto lengths = [](int64_t queries, int64_t keys) {
      return Params{{"q_len", queries}, {"kv_len", keys}};
    };
    std::vector<Params> found{lengths(1, 1),
                              lengths(7, 7),
                              lengths(65, 65),
                              lengths(192, 192),
                              lengths(5, 131),
                              lengths(37, 5),
                              lengths(1, g.kv_len).with({{"batch", int64_t{3}}})};
    if (g.q_len == g.kv_len && g.q_len > 0) {
      found.push_back(lengths(g.q_len - 1, g.q_len - 1));
      found.push_back(lengths(g.q_len + 1, g.q_len + 1));
    }
    constexpr std::array<std::array<int64_t, 2>, 6> groupings{
        {{1, 1}, {3, 3}, {4, 1}, {6, 2}, {6, 3}, {32, 8}}};
    for (const auto& [heads, kv_heads] : groupings) {
      found.push_back({{"batch", int64_t{2}}, {"heads", heads}, {"kv_heads", kv_heads}});
      if (g.q_len > 16 && g.q_len != g.kv_len) found.back()["q_len"] = int64_t{16};
    }
    if (g.window > 0) {
      found.push_back(lengths(g.window + 3, g.window + 3));
      found.push_back(lengths(2, g.window + 3));
      for (const int64_t window : {int64_t{1}, g.kv_len / 2 + 1, g.window + 1})
        found.push_back({{"window", window}});
    }
    if (g.block > 1) found.push_back({{"block", g.block + 1}});
    return found;
  }

  Params other_scalars(const Problem& problem) const override {
    const double scale = problem.params.number("scale");
    return {{"scale", scale == 0 ? 0.125 : scale / 2}};
  }

  const Gradients* gradients() const override { return &attention_gradients(); }
};

}  // namespace

const Op& attention_op() {
  static const Attention op;
  return op;
}

}  // namespace kg
