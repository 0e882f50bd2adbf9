#include "ops/decoder.hpp"

#include "ops/authoring.hpp"
#include "ops/decoder/checkpoint.hpp"

namespace kg {
namespace {

using Kind = ParamSpec::Kind;

// Products of two sizes cannot overflow.
constexpr int64_t largest_size = 1 << 24;

void take_geometry(const Checkpoint& checkpoint, Params& params) {
  for (const auto& [name, value] : checkpoint.geometry()) {
    const auto [given, is_new] = params.try_emplace(name, value);
    if (is_new || given->second == value || (name == "layers" && given->second < value)) continue;
    throw Error("[decoder] {} is {} but the checkpoint has {}; leave the param out", name,
                to_string(given->second), to_string(value));
  }
}

void default_geometry(Params& params) {
  params.merge(Params{{"architecture", std::string("llama")},
                      {"layers", int64_t{4}},
                      {"hidden", int64_t{256}},
                      {"heads", int64_t{4}},
                      {"vocab", int64_t{2048}},
                      {"eps", 1e-6},
                      {"theta", 1e4},
                      {"untied", false}});
  const int64_t heads = params.integer("heads");
  params.try_emplace("kv_heads", heads);
  params.try_emplace("head_dim", params.integer("hidden") / std::max<int64_t>(heads, 1));
  params.try_emplace("intermediate", 3 * params.integer("hidden"));
}

std::vector<double> rope_frequencies(const Params& params) {
  std::optional<Checkpoint> checkpoint;
  if (params.contains("checkpoint")) checkpoint.emplace(params.text("checkpoint"));
  const int64_t head_dim = params.integer("head_dim");
  std::vector<double> frequencies(std::max<int64_t>(head_dim / 2, 1));
  for (size_t t = 0; t < frequencies.size(); ++t) {
    const double plain = std::pow(params.number("theta"), -2.0 * t / head_dim);
    frequencies[t] = checkpoint ? checkpoint->scaled_frequency(plain) : plain;
  }
  return frequencies;
}

void add_weights(std::vector<TensorSpec>& specs, const DecoderShape& s, DType dtype) {
  const auto add = [&](const char* name, const Shape& shape, Fill fill) {
    TensorSpec& spec = specs.emplace_back(input_tensor(name, dtype, shape));
    spec.fill = std::move(fill);
    spec.constant = true;
  };
  // Seeded weights keep activations near 1, so that every layer has a say in the logits.
  const auto matrix = [&](const char* name, const Shape& shape, double gain = 1) {
    add(name, shape, Fill::normal(0, gain / std::sqrt(std::max<double>(shape.back(), 1))));
  };
  const Fill gains = Fill::uniform(0.5, 1.5);
  matrix("embedding", {s.vocab, s.hidden});
  add("attention_norm", {s.layers, s.hidden}, gains);
  matrix("wq", {s.layers, s.heads * s.head_dim, s.hidden}, 2);  // flat attention hides faults
  matrix("wk", {s.layers, s.kv_heads * s.head_dim, s.hidden});
  matrix("wv", {s.layers, s.kv_heads * s.head_dim, s.hidden});
  if (s.qk_norm) {
    add("q_norm", {s.layers, s.head_dim}, Fill::uniform(1, 3));
    add("k_norm", {s.layers, s.head_dim}, gains);
  }
  matrix("wo", {s.layers, s.hidden, s.heads * s.head_dim});
  add("mlp_norm", {s.layers, s.hidden}, gains);
  matrix("w_gate", {s.layers, s.intermediate, s.hidden});
  matrix("w_up", {s.layers, s.intermediate, s.hidden});
  matrix("w_down", {s.layers, s.hidden, s.intermediate});
  add("final_norm", {s.hidden}, gains);
  if (s.untied) matrix("lm_head", {s.vocab, s.hidden});
}

void check_sizes(const Params& params) {
  for (const char* name : {"prompt_len", "new_tokens", "layers", "hidden", "heads", "kv_heads",
                           "head_dim", "intermediate", "vocab", "capacity"}) {
    if (const int64_t size = params.integer(name); size < 1 || size > largest_size)
      throw Error("[decoder] expected {} to be from 1 to 2^24 but got {}", name, size);
  }
}

// A case that is meant to be refused may have no tensors, and name files that do not exist.
bool names_file(const Problem& problem, std::string_view param) {
  return !problem.tensors.empty() && problem.params.contains(param);
}

class Decoder final : public Op {
 public:
  std::string_view name() const override { return "decoder"; }
  std::string_view summary() const override {
    return "a Llama or Qwen3 model with a KV cache, which prefills in chunks and decodes greedily";
  }

  std::vector<ParamSpec> params() const override {
    const auto geometry = [](const char* name, Kind kind, const std::string& otherwise) {
      return derived_param(name, kind, "the checkpoint's, or " + otherwise);
    };
    ParamSpec architecture = geometry("architecture", Kind::choice, "llama");
    architecture.choices = {"llama", "qwen3"};
    return {derived_param("checkpoint", Kind::path, "seeded weights"),
            derived_param("prompt", Kind::text, "seeded ids"),
            derived_param("prompt_file", Kind::path, "none"),
            derived_param("prompt_len", Kind::size, "all of the prompt"),
            size_param("new_tokens", 8),
            integer_param("chunk_size", 0),
            derived_param("capacity", Kind::size, "prompt_len + new_tokens - 1"),
            std::move(architecture),
            geometry("layers", Kind::size, "4"),
            geometry("hidden", Kind::size, "256"),
            geometry("heads", Kind::size, "4"),
            geometry("kv_heads", Kind::size, "heads"),
            geometry("head_dim", Kind::size, "hidden / heads"),
            geometry("intermediate", Kind::size, "3 * hidden"),
            geometry("vocab", Kind::size, "2048"),
            geometry("eps", Kind::number, "1e-6"),
            geometry("theta", Kind::number, "10000"),
            geometry("untied", Kind::flag, "false")};
  }

  void complete(Params& params) const override {
    if (params.contains("checkpoint")) take_geometry(Checkpoint(params.text("checkpoint")), params);
    default_geometry(params);
    if (std::holds_alternative<bool>(params.at("architecture")))
      throw Error("[decoder] expected architecture to be llama or qwen3");
    const auto given = std::ssize(given_prompt(params));
    if (given == 0 && !params.contains("prompt_len"))
      throw Error(R"([decoder] expected one of the params "prompt", "prompt_file", "prompt_len")");
    params.try_emplace("prompt_len", given);
    const int64_t prompt_len = params.integer("prompt_len");
    if (given > 0 && prompt_len > given)
      throw Error("[decoder] prompt_len is {} but the prompt has {} tokens", prompt_len, given);
    params.try_emplace("capacity", prompt_len + params.integer("new_tokens") - 1);
    check_sizes(params);
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const DecoderShape s(params);
    const DType dtype = dtype_param(params);
    const DType wide = dtype == DType::f64 ? dtype : DType::f32;
    const std::vector<int64_t> prompt = given_prompt(params);

    std::vector specs{input_tensor("tokens", DType::i64, {s.capacity}, {"position"})};
    specs.back().fill = prompt.empty() ? Fill::integers(0, static_cast<double>(s.vocab))
                                       : Fill::values({prompt.begin(), prompt.end()});
    add_weights(specs, s, dtype);
    specs.push_back(input_tensor("rope_frequencies", wide, {s.head_dim / 2}));
    specs.back().fill = Fill::values(rope_frequencies(params));
    specs.back().constant = true;
    for (const char* name : {"k_cache", "v_cache"}) {
      specs.push_back(input_tensor(name, dtype, {s.layers, s.kv_heads, s.capacity, s.head_dim},
                                   {"layer", "head", "position", "dim"}));
      specs.back().role = Role::inout;
    }
    specs.push_back(output_tensor("logits", wide, {s.vocab}, {"token"}));
    specs.push_back(output_tensor("next_token", DType::i64, {}));
    return specs;
  }

  void check(const Problem& problem) const override {
    const DecoderShape s(problem.params);
    if (s.heads % s.kv_heads != 0)
      throw Error("[decoder] expected kv_heads to divide heads but got {} and {}", s.kv_heads,
                  s.heads);
    if (s.head_dim % 2 != 0)
      throw Error("[decoder] expected an even head_dim but got {}", s.head_dim);
    if (s.capacity < s.positions())
      throw Error("[decoder] expected a capacity of {} or more but got {}", s.positions(),
                  s.capacity);
    if (s.eps < 0 || problem.params.number("theta") <= 0)
      throw Error("[decoder] expected eps to be 0 or more, and theta to be positive");
    for (const TensorSpec& own : tensors(problem.params)) check_tensor(problem, own);
    const std::vector<int64_t> prompt = given_prompt(problem.params);
    check_ids(problem, {prompt.begin(), prompt.end()});
    if (problem.params.contains("checkpoint"))
      Checkpoint(problem.params.text("checkpoint")).check(problem);
  }

  void check_values(const Problem& problem, const Tensors& inputs) const override {
    check_ids(problem, inputs.at("tokens").values());
  }

  std::optional<int> block_axis(const TensorSpec& /*tensor*/) const override { return {}; }

  double flops(const Problem& problem) const override {
    const DecoderShape s(problem.params);
    const auto positions = static_cast<double>(s.positions());
    const auto dim = static_cast<double>(s.head_dim);
    const double weights = s.hidden * (2 * dim * (s.heads + s.kv_heads) + 3.0 * s.intermediate);
    const double attention = dim * s.heads * (positions + 1);
    return 2 *
           (positions * s.layers * (weights + attention) + 1.0 * s.new_tokens * s.vocab * s.hidden);
  }

  ExpectedByOutput reference(const Problem& /*problem*/, const Tensors& /*inputs*/,
                             const RowsByOutput& /*rows*/) const override {
    throw std::logic_error("a decoder is judged step by step, by its own oracle");
  }

  std::vector<Probe> probes(const Problem& /*problem*/,
                            const Tensors& /*declared*/) const override {
    return {};
  }

  std::vector<Params> neighbours(const Params& params) const override {
    std::vector<Params> found;
    const int64_t prompt_len = params.integer("prompt_len");
    for (const int64_t chunk :
         {int64_t{1}, int64_t{3}, prompt_len / 2, prompt_len - 1, prompt_len + 1})
      found.push_back({{"chunk_size", chunk}});
    return found;
  }

  // A trained model's is not the kernel's to change.
  Params other_scalars(const Problem& problem) const override {
    if (problem.params.contains("checkpoint")) return {};
    return {{"eps", problem.params.number("eps") * 2 + 0.5}};
  }

  std::vector<Path> files(const Problem& problem) const override {
    std::vector<Path> all = model_files(problem);
    if (names_file(problem, "prompt_file")) all.emplace_back(problem.params.text("prompt_file"));
    return all;
  }

  std::vector<Path> model_files(const Problem& problem) const override {
    if (!names_file(problem, "checkpoint")) return {};
    return Checkpoint(problem.params.text("checkpoint")).files();
  }

 private:
  static void check_tensor(const Problem& problem, const TensorSpec& own) {
    const TensorSpec& given = problem.tensor(own.name);
    require_shape(problem, own.name, own.layout.shape);
    if (own.layout.dtype != DType::i64) {
      require_floating(problem, own.name);
    } else if (given.layout.dtype != DType::i64 && given.layout.dtype != DType::i32) {
      throw Error("[decoder] expected {} to be i64 or i32 but got {}", own.name,
                  name_of(given.layout.dtype));
    }
    if (given.constant != own.constant || given.clobbered || !given.alias.empty())
      throw Error(R"([decoder] {} cannot change "constant", "clobbered" or "alias")", own.name);
    if (!own.constant && !given.layout.is_nested())
      throw Error("[decoder] the elements of {} must not overlap", own.name);
  }

  static void check_ids(const Problem& problem, const std::vector<double>& ids) {
    const int64_t vocab = problem.params.integer("vocab");
    const int64_t used = std::min<int64_t>(std::ssize(ids), problem.params.integer("prompt_len"));
    for (int64_t at = 0; at < used; ++at) {
      if (ids[at] >= 0 && ids[at] < static_cast<double>(vocab)) continue;
      throw Error("[decoder] token {} of the prompt is {}, outside the vocabulary of {}", at,
                  ids[at], vocab);
    }
  }
};

}  // namespace

DecoderShape::DecoderShape(const Params& params)
    : layers(params.integer("layers")),
      hidden(params.integer("hidden")),
      heads(params.integer("heads")),
      kv_heads(params.integer("kv_heads")),
      head_dim(params.integer("head_dim")),
      intermediate(params.integer("intermediate")),
      vocab(params.integer("vocab")),
      prompt_len(params.integer("prompt_len")),
      new_tokens(params.integer("new_tokens")),
      capacity(params.integer("capacity")),
      eps(params.number("eps")),
      qk_norm(params.text("architecture") == "qwen3"),
      untied(params.flag("untied")) {}

const Op& decoder_op() {
  static const Decoder op;
  return op;
}

}  // namespace kg
