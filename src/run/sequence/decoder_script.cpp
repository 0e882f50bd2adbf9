#include "run/sequence/decoder_script.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/random.hpp"

namespace kg {
namespace {

// All that shapes a transcript, besides the values of the inputs.
std::string precision_key(const Problem& problem) {
  std::string key = std::to_string(static_cast<int>(problem.accumulate));
  for (const auto& [name, value] : problem.params) {
    if (name != "chunk_size") key += fmt::format(" {}={}", name, to_string(value));
  }
  for (const TensorSpec& spec : problem.tensors) key += name_of(spec.layout.dtype);
  return key;
}

class DecoderScript final : public Script {
 public:
  DecoderScript(const Problem& problem, Tensors inputs, uint64_t seed, TranscriptShelf& shelf,
                const std::string& inputs_key)
      : problem_(problem),
        inputs_(std::move(inputs)),
        seed_(seed),
        shelf_(shelf),
        key_(inputs_key + precision_key(problem)) {}

  std::unique_ptr<Examiner> examiner(uint64_t variation, Player* /*witness*/) override {
    Tensors inputs = inputs_;
    if (variation != 0) {
      Tensor& tokens = inputs.at("tokens");
      tokens = make_filled(tokens.dtype(), tokens.shape(),
                           Fill::integers(0, problem_.params.number("vocab")),
                           derive_seed(seed_ + mix(variation), "another prompt"));
    }
    return decoder_examiner(problem_, std::move(inputs), [this, variation] {
      return shelf_.get(fmt::format("{} {}", key_, variation), problem_);
    });
  }

  bool has_variations() const override { return true; }
  // A few seconds of reference.
  bool affords_probe() const override { return problem_.op->flops(problem_) < 2e10; }
  bool has_reference() const override { return true; }

 private:
  const Problem& problem_;
  Tensors inputs_;
  uint64_t seed_;
  TranscriptShelf& shelf_;
  std::string key_;
};

}  // namespace

std::shared_ptr<Transcript> TranscriptShelf::get(const std::string& key, const Problem& problem) {
  constexpr int64_t most_bytes = 1 << 30;
  const auto found = std::ranges::find_if(kept_, [&](const auto& one) { return one.first == key; });
  if (found != kept_.end()) {
    kept_.splice(kept_.begin(), kept_, found);
  } else {
    int64_t bytes = 0;
    kept_.remove_if([&](const auto& one) { return (bytes += one.second->bytes()) > most_bytes; });
    kept_.emplace_front(key, std::make_shared<Transcript>(problem));
  }
  return kept_.front().second;
}

std::unique_ptr<Script> decoder_script(const Problem& problem, Tensors inputs, uint64_t seed,
                                       TranscriptShelf& shelf, const std::string& inputs_key) {
  return std::make_unique<DecoderScript>(problem, std::move(inputs), seed, shelf, inputs_key);
}

}  // namespace kg
