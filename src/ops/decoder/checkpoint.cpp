#include "ops/decoder/checkpoint.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numbers>
#include <set>

#include "base/error.hpp"
#include "json/text.hpp"
#include "tensor/slice.hpp"

namespace kg {
namespace {

using Json = nlohmann::json;

constexpr size_t max_json_bytes = 32 << 20;

struct StoredName {
  std::string_view ours;
  std::string_view theirs;
  bool per_layer = true;
};

constexpr auto stored_names = std::to_array<StoredName>({
    {"embedding", "embed_tokens", false},
    {"attention_norm", "input_layernorm"},
    {"wq", "self_attn.q_proj"},
    {"wk", "self_attn.k_proj"},
    {"wv", "self_attn.v_proj"},
    {"q_norm", "self_attn.q_norm"},
    {"k_norm", "self_attn.k_norm"},
    {"wo", "self_attn.o_proj"},
    {"mlp_norm", "post_attention_layernorm"},
    {"w_gate", "mlp.gate_proj"},
    {"w_up", "mlp.up_proj"},
    {"w_down", "mlp.down_proj"},
    {"final_norm", "norm", false},
    {"lm_head", "lm_head", false},
});

}  // namespace

// One object of a JSON file, in which null is the same as absent.
class Checkpoint::Config {
 public:
  explicit Config(const Path& path)
      : Config(path, JsonText::read(path, max_json_bytes).parse(), "the file") {}

  bool has(const char* key) const { return json_.contains(key) && !json_.at(key).is_null(); }
  Config object(const char* key) const {
    return {path_, has(key) ? json_.at(key) : Json::object(), key};
  }
  const Json& json() const { return json_; }

  int64_t size(const char* key, std::optional<int64_t> fallback = {}) const {
    return get(key, fallback, &Json::is_number_unsigned, "a size");
  }
  double positive(const char* key, std::optional<double> fallback = {}) const {
    const double value = get(key, fallback, &Json::is_number, "a number");
    if (!(value > 0 && std::isfinite(value))) fail(fmt::format("{} must be positive", key));
    return value;
  }
  bool flag(const char* key) const {
    return get<bool>(key, false, &Json::is_boolean, "true or false");
  }
  std::string text(const char* key, const std::optional<std::string>& fallback = {}) const {
    return get(key, fallback, &Json::is_string, "text");
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw Error("[decoder] {}: {}", path_.string(), cause);
  }

 private:
  Config(Path path, Json json, std::string_view name)
      : path_(std::move(path)), json_(std::move(json)) {
    if (!json_.is_object()) fail(fmt::format("expected {} to be an object", name));
  }

  template <typename T>
  T get(const char* key, const std::optional<T>& fallback, bool (Json::*fits)() const,
        const char* wanted) const {
    if (!has(key) && fallback) return *fallback;
    if (!has(key) || !(json_.at(key).*fits)())
      fail(fmt::format("expected \"{}\" to be {}", key, wanted));
    return json_.at(key).get<T>();
  }

  Path path_;
  Json json_;
};

Checkpoint::Checkpoint(Path folder) : folder_(std::move(folder)), files_{folder_ / "config.json"} {
  if (!std::filesystem::is_directory(folder_)) {
    throw Error("[decoder] the checkpoint {} is not a folder; download a model with `hf download`",
                folder_.string());
  }
  const Config config(files_.front());
  read_geometry(config);
  read_rope(config);
  find_weights();
}

void Checkpoint::read_geometry(const Config& config) {
  const std::string type = config.text("model_type");
  if (type != "llama" && type != "qwen3")
    config.fail(fmt::format("the architecture \"{}\" is not supported; llama and qwen3 are", type));
  if (const std::string act = config.text("hidden_act", "silu"); act != "silu" && act != "swish")
    config.fail(fmt::format("the hidden_act \"{}\" is not supported; silu is", act));
  for (const char* feature : {"attention_bias", "mlp_bias", "use_sliding_window"}) {
    if (config.flag(feature)) config.fail(fmt::format("{} is not supported", feature));
  }
  if (config.has("quantization_config")) config.fail("quantization_config is not supported");

  const int64_t hidden = config.size("hidden_size");
  const int64_t heads = config.size("num_attention_heads");
  const int64_t usual_head_dim = type == "qwen3" ? 128 : hidden / std::max<int64_t>(heads, 1);
  geometry_ = {{"architecture", type},
               {"layers", config.size("num_hidden_layers")},
               {"hidden", hidden},
               {"heads", heads},
               {"kv_heads", config.size("num_key_value_heads", heads)},
               {"head_dim", config.size("head_dim", usual_head_dim)},
               {"intermediate", config.size("intermediate_size")},
               {"vocab", config.size("vocab_size")},
               {"eps", config.positive("rms_norm_eps", 1e-6)},
               {"untied", !config.flag("tie_word_embeddings")}};
}

// transformers 4 wrote "rope_theta" and "rope_scaling"; transformers 5 writes "rope_parameters".
void Checkpoint::read_rope(const Config& config) {
  const Config rope =
      config.object(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  geometry_["theta"] = rope.positive("rope_theta", config.positive("rope_theta", 1e4));
  if (rope.positive("partial_rotary_factor", config.positive("partial_rotary_factor", 1)) != 1)
    config.fail("partial_rotary_factor is not supported");
  const std::string type = rope.text("rope_type", rope.text("type", "default"));
  if (type == "linear") {
    scaling_ = {rope.positive("factor")};
  } else if (type == "llama3") {
    scaling_ = {rope.positive("factor"), rope.positive("original_max_position_embeddings"),
                rope.positive("low_freq_factor"), rope.positive("high_freq_factor")};
  } else if (type != "default") {
    config.fail(
        fmt::format("the RoPE scaling \"{}\" is not supported; linear and llama3 are", type));
  }
}

double Checkpoint::scaled_frequency(double frequency) const {
  const double turns = scaling_.context * frequency / (2 * std::numbers::pi);
  if (turns <= scaling_.low) return frequency / scaling_.factor;
  if (turns >= scaling_.high) return frequency;
  const double kept = (turns - scaling_.low) / (scaling_.high - scaling_.low);
  return frequency * (kept + (1 - kept) / scaling_.factor);
}

void Checkpoint::find_weights() {
  const Path whole = folder_ / "model.safetensors";
  const Path index = folder_ / "model.safetensors.index.json";
  if (std::filesystem::exists(whole)) return files_.push_back(whole);
  if (!std::filesystem::exists(index)) {
    throw Error("[decoder] {} holds neither {} nor {}", folder_.string(), whole.filename().string(),
                index.filename().string());
  }
  const Config map = Config(index).object("weight_map");
  std::set<Path> shards;
  for (const auto& entry : map.json().items()) {
    const Path name = map.text(entry.key().c_str());
    if (name != name.filename()) map.fail(fmt::format("{} is outside the folder", name.string()));
    shards.insert(folder_ / name);
  }
  files_.push_back(index);
  files_.insert(files_.end(), shards.begin(), shards.end());
}

// Keys lose the prefix "model.", which a model saved without its head does not have.
Tensors Checkpoint::map_weights() const {
  constexpr std::string_view prefix = "model.";
  Tensors weights;
  for (const Path& file : files_) {
    if (file.extension() == ".json") continue;
    for (auto& [key, tensor] : load_safetensors(file).tensors) {
      if (key.ends_with(".bias"))
        throw Error("[decoder] {}: biases such as {} are not supported", file.string(), key);
      weights[key.substr(key.starts_with(prefix) ? prefix.size() : 0)] = std::move(tensor);
    }
  }
  return weights;
}

bool Checkpoint::provides(const TensorSpec& spec) {
  return !spec.file && std::ranges::count(stored_names, spec.name, &StoredName::ours) > 0;
}

std::vector<Tensor> Checkpoint::parts_of(const TensorSpec& spec, const Tensors& weights) const {
  const StoredName& name = *std::ranges::find(stored_names, spec.name, &StoredName::ours);
  const Shape& whole = spec.layout.shape;
  const Shape shape(whole.begin() + (name.per_layer ? 1 : 0), whole.end());
  std::vector<Tensor> parts;
  for (int64_t layer = 0; layer < (name.per_layer ? whole.front() : 1); ++layer) {
    const std::string key = name.per_layer ? fmt::format("layers.{}.{}.weight", layer, name.theirs)
                                           : fmt::format("{}.weight", name.theirs);
    const auto found = weights.find(key);
    if (found == weights.end()) throw Error("[decoder] {} has no tensor {}", folder_.string(), key);
    const Tensor& stored = parts.emplace_back(found->second);
    if (stored.shape() != shape || !is_floating(stored.dtype())) {
      throw Error("[decoder] {}: expected {} to hold floats of shape {} but got {} {}",
                  folder_.string(), key, to_string(shape), name_of(stored.dtype()),
                  to_string(stored.shape()));
    }
  }
  return parts;
}

void Checkpoint::check(const Problem& problem) const {
  const Tensors weights = map_weights();
  for (const TensorSpec& spec : problem.tensors) {
    if (provides(spec)) parts_of(spec, weights);
  }
}

void Checkpoint::load(const TensorSpec& spec, const Tensor& to) const {
  int64_t layer = 0;
  for (const Tensor& part : parts_of(spec, map_weights())) {
    const bool stacked = part.layout.rank() < to.layout.rank();
    const Tensor place = stacked ? slice(to, 0, layer++, 1) : to;
    copy(part.converted(to.dtype()).viewed_as(Layout::dense(to.dtype(), place.shape())), place);
  }
}

}  // namespace kg
