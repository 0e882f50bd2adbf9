// Decides which points of a matrix a case leaves out.
#pragma once

#include <unordered_set>

#include "suite/source.hpp"

namespace kg {

// A case's `exclude`, indexed so that a lookup does not grow with the length of the list.
class Exclusions {
 public:
  // Throws NodeError.
  explicit Exclusions(const CaseSource& source);

  // Whether that source would read the same list in the same way.
  bool serves(const CaseSource& source) const { return key_of(source) == key_; }
  // Throws NodeError if the list names a param that the source lacks.
  void check_names(const CaseSource& source) const;
  bool excludes(const Params& point, const Params& params) const;

 private:
  // For each name, the values of which a case must have one, spelt as in an id.
  using Entry = std::map<std::string, std::set<std::string>>;
  // The entries that have one set of names.
  struct Group {
    std::unordered_set<std::string> combinations;
    std::vector<Entry> too_wide;  // to be spelt out as combinations
  };
  using Key = std::tuple<Node, const Op*, const void*, bool>;

  static Key key_of(const CaseSource& source);
  void add(Entry entry);

  Key key_;
  std::map<std::string, Node> names_;
  std::map<std::vector<std::string>, Group> groups_;
};

}  // namespace kg
