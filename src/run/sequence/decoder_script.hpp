#pragma once

#include <list>

#include "ops/decoder/transcript.hpp"
#include "run/sequence/examiner.hpp"

namespace kg {

// References of recent cases. `tune` runs each case many times, and a real model's takes minutes.
class TranscriptShelf {
 public:
  // `key` stands for the weights, the precision and the prompt.
  std::shared_ptr<Transcript> get(const std::string& key, const Problem& problem);

 private:
  std::list<std::pair<std::string, std::shared_ptr<Transcript>>> kept_;  // the latest first
};

// `inputs_key` is a digest of the inputs.
std::unique_ptr<Script> decoder_script(const Problem& problem, Tensors inputs, uint64_t seed,
                                       TranscriptShelf& shelf, const std::string& inputs_key);

// It asks for the transcript only once it has something to judge.
std::unique_ptr<Examiner> decoder_examiner(const Problem& problem, Tensors inputs,
                                           std::function<std::shared_ptr<Transcript>()> transcript);

}  // namespace kg
