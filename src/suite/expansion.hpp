#pragma once

#include <unordered_map>

#include "suite/exclusions.hpp"

namespace kg {

// Turns sources into cases: each point of the matrix that is not excluded, and that a glob matches.
class Expansion {
 public:
  Expansion(std::vector<std::string> only, size_t most_cases) : only_(std::move(only)) {
    cases_.reserve(most_cases);
  }

  // Throws CaseError, also on an id that an earlier case has, selected or not.
  void add(const std::shared_ptr<const CaseSource>& source);
  std::vector<Case> take_cases() { return std::move(cases_); }

 private:
  void claim(const std::string& id, const std::shared_ptr<const CaseSource>& source);
  bool is_selected(const std::string& id) const;

  std::vector<std::string> only_;
  std::unordered_map<std::string, std::shared_ptr<const CaseSource>> owners_;
  std::vector<Case> cases_;
  std::optional<Exclusions> exclusions_;  // the latest source's, which its siblings share
};

}  // namespace kg
