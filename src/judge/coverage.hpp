// Keeps a case from passing on next to no evidence, where its truth is mostly NaN and so allows
// anything.
#pragma once

#include <map>

#include "judge/assessment.hpp"

namespace kg {

// Which sampled elements of one output have had a truth that is not NaN, in any of the calls.
class Coverage {
 public:
  // A call whose truth is all NaN counts against it if the candidate gave a number there.
  void add(const Truth& sample, const Tensor& candidate);
  // Says so if next to nothing could be checked. An op's own formula is undefined only where the
  // case means it to be, so for one of those a single element is enough.
  Observations gap(const std::string& output, bool has_formula) const;

 private:
  bool is_ample_ = false;
  int64_t blank_calls_ = 0;
  std::map<int64_t, std::vector<bool>> defined_;  // by row, until it is ample
};

}  // namespace kg
