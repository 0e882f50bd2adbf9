#pragma once

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "kernels/support/errors.hpp"

namespace zoo {

// The words of the param "traits", which choose how a zoo kernel works and what it gets wrong.
class Traits {
 public:
  explicit Traits(const char* words) {
    std::istringstream stream(words);
    for (std::string word; stream >> word;) unclaimed_.push_back(word);
  }

  bool claim(std::string_view word) { return std::erase(unclaimed_, word) > 0; }

  // A misspelt trait must not quietly leave the plain kernel.
  void require_all_claimed() const {
    if (!unclaimed_.empty()) throw kg::kernels::Refusal("unknown trait " + unclaimed_.front());
  }

 private:
  std::vector<std::string> unclaimed_;
};

}  // namespace zoo
