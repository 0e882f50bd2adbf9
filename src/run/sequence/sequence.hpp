#pragma once

#include "run/validation.hpp"

namespace kg {

class TranscriptShelf;

// Validates and times sequence cases.
class Sequences {
 public:
  // Sets the result's tensors, sequence and, given the case's share of `alpha`, its timing. The
  // validation has no trials.
  Validation run(const CaseContext& context, std::optional<double> alpha, CaseResult& result);

 private:
  std::shared_ptr<TranscriptShelf> shelf_;
};

}  // namespace kg
