// Saves each case as it finishes, so that --resume can go on after a run has been killed.
#pragma once

#include "base/files.hpp"
#include "model/report.hpp"

// What a sweep or a tuning has finished so far: one line for each case, each a whole report of that
// case alone. It is only ever appended to, so a kill or a full disk can tear nothing but the last
// line.
namespace kg {

class Journal {
 public:
  // Opens the journal beside `report_file`. Throws Error when another run is using it.
  explicit Journal(const Path& report_file);
  Journal(const Journal&) = delete;
  // Removes the file if it is empty.
  ~Journal();

  const Path& path() const { return path_; }
  const Path& report_file() const { return report_file_; }
  bool is_empty() const;

  // Its whole lines, oldest first.
  std::vector<Report> entries() const;
  void clear();
  // Returns once they are on the disk.
  void append(std::span<const Report> entries);

 private:
  Path report_file_;
  Path path_;
  Descriptor file_;
};

// The journal's form of one case: `run` with that case alone, and the kernels that it used.
Report entry_for(const CaseResult& result, const Report& run,
                 std::map<std::string, KernelRecord> kernels);
// The same for each case of a report.
std::vector<Report> entries_of(const Report& report);

bool is_journal(const Path& path);
// The finished cases as an incomplete report.
Report read_journal(const Path& path);

}  // namespace kg
