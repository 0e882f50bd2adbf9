// Keeps track of slowdowns that are meant. They are listed in a file beside the case file, which is
// committed with the change. An entry is spent once the original's revision has it too, since that
// revision has the slowdown in it. So it excuses the change that adds it, and no later one.
#pragma once

#include <mutex>

#include "model/case.hpp"
#include "model/report.hpp"

namespace kg {

struct Acceptance {
  std::string id;
  Slowdowns percent;
  std::string reason;
  std::string measured_at;
  std::string original;  // as it was spelt, for the reader
  std::string revision;  // the original's, if it has one
  std::string original_sha256;
  std::string problem_sha256;

  // Whatever has since been edited in its amount or its reason.
  bool is_same_entry(const Acceptance& other) const;
};

using Acceptances = std::vector<Acceptance>;

Path acceptance_file(const Path& case_file);
// None if there is no such file. Throws Error naming the place of a mistake.
Acceptances read_acceptances(const Path& case_file);
void write_acceptances(const Path& case_file, const Acceptances& entries);
// Those that the file had at a revision, under whatever name.
Acceptances acceptances_at(const Path& case_file, const std::string& revision);
bool has_entry(const Acceptances& entries, const Acceptance& entry);

// Of its sources, symbol and own params, which are the same on a laptop as in CI.
std::string original_digest(const KernelRecord& original, const Params& params);

// What the files allow in one run.
class AcceptedSlowdowns {
 public:
  // Call it for every case file before any other, which may then be called from any thread.
  void read_beside(const Path& case_file);

  bool mentions(const Case& one) const;
  // For a case that it mentions.
  Slowdowns allowed(const Case& one, const KernelRecord& original);

 private:
  const Acceptances& spent(const Path& case_file, const std::string& revision);

  std::map<Path, std::multimap<std::string, Acceptance>> by_file_;
  std::mutex mutex_;
  std::map<std::pair<Path, std::string>, Acceptances> spent_;
};

}  // namespace kg
