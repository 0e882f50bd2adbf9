// Expands each case's matrix into single cases, gives them ids, and applies --only.
#pragma once

#include <unordered_map>

#include "suite/exclusions.hpp"
#include "suite/former.hpp"
#include "suite/params.hpp"

namespace kg {

// Visits each point of the matrix that is not excluded, with its id and the values shown in that.
// `exclusions` are kept from call to call, since a source's siblings share them. Throws NodeError.
void for_each_point(
    const CaseSource& source, std::optional<Exclusions>& exclusions,
    const std::function<void(const std::string&, const Params&, const TypedParams&)>& visit);

// Turns sources into cases: each point that a glob matches.
class Expansion {
 public:
  // `former` is null without --base.
  Expansion(const SuiteOptions& options, size_t most_cases, FormerSuite* former)
      : options_(options), former_(former) {
    suite_.cases.reserve(most_cases);
  }

  // Throws NodeError, also on an id that an earlier case has, selected or not.
  void add(const Source& source);
  Suite take_suite();

 private:
  void claim(const std::string& id, const Source& source);
  bool is_selected(const std::string& id) const;

  const SuiteOptions& options_;
  FormerSuite* former_;
  std::unordered_map<std::string, Source> owners_;
  std::optional<Exclusions> exclusions_;
  Suite suite_;
};

}  // namespace kg
