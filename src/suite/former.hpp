// Implements --base for a suite: it matches today's cases with those of another revision.
#pragma once

#include <unordered_map>

#include "suite/source.hpp"

namespace kg {

using Source = std::shared_ptr<const CaseSource>;

// The cases as the revision that --base names had them. Each of today's cases takes its original
// from there: the kernel as it was then spelt, built and configured.
class FormerSuite {
 public:
  // `today` have been through `apply_options`, and must outlive this.
  FormerSuite(const Sources& today, const SuiteOptions& options);

  // The source with the original for that one of its cases.
  Source with_original(const Source& source, const std::string& id);

  const std::vector<std::string>& ids() const { return ids_; }
  bool is_new(const CaseSource& source, const std::string& id) const {
    return !by_id_.contains(id) && !unreadable_.contains(source.file->path);
  }
  // Of case files that were renamed, or could not be read.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  using Title = std::pair<std::string, std::optional<std::string>>;  // name and variant
  struct Match {
    Source former;
    bool is_same_case = true;  // if not, it only uses the same kernel
  };

  static Title title_of(const CaseSource& source) { return {source.settings.name, source.variant}; }
  void add(const Sources& sources);
  Match match_for(const CaseSource& source) const;

  std::vector<std::string> ids_;
  std::vector<std::string> notes_;
  std::set<Path> unreadable_;
  std::unordered_map<std::string, Source> by_id_;
  std::map<Title, Source> by_title_;
  // Today's and the former, by kernel.
  std::multimap<std::string, std::pair<Source, Source>> survivors_;
  std::vector<Source> vanished_;
  std::map<std::pair<Source, Source>, Source> made_;
};

}  // namespace kg
