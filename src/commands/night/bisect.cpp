#include "commands/night/bisect.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "report/nights.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace {

void replace_first(std::string& text, const std::string& old, const std::string& with) {
  if (const size_t at = text.find(old); at != std::string::npos) text.replace(at, old.size(), with);
}

std::string gate_line(const CaseResult& result, const CommitRange& range) {
  std::string line = result.repro;
  // The runner's folder is not the reader's.
  if (const Path file = result.file; file.is_absolute())
    replace_first(line, shell_quote(result.file),
                  shell_quote(std::filesystem::proximate(file).native()));
  // A case that starts afresh was compared with the bad commit itself.
  const Baseline& baseline = result.baseline.value();
  if (baseline.revision != baseline.next)
    replace_first(line, "--base " + baseline.revision, "--base " + range.last_good);
  // An entry may have been committed later than its slowdown, so every commit gets tonight's limit.
  if (!result.accepted.empty() && result.timing && result.timing->phases.empty())
    line += fmt::format(" --no-accepted --max-slowdown {}", result.timing->max_slowdown);
  line += " --bisect";
  if (!is_wrong(result)) return line + " --bisect-for slower,memory_growth";
  const Finding& first = result.findings.front();
  if (first.stage == "timing") return fmt::format("{} --bisect-for {}", line, name_of(first.kind));
  return result.repro.find(" --no-timing") == std::string::npos ? line + " --no-timing" : line;
}

}  // namespace

std::string bisect_line(const CaseResult& result, const Path& work_tree) {
  const CommitRange* range = blamed_range(result);
  if (range == nullptr || range->last_good.empty() || range->last_good == range->first_bad)
    return "";
  std::string git = "git";
  std::string gate = gate_line(result, *range);
  // Git bisects only from the top of the work tree.
  if (const Path here = real_path("."); here != work_tree) {
    git += " -C " + shell_quote(work_tree.lexically_relative(here).native());
    const std::string back = shell_quote("./" + here.lexically_relative(work_tree).native());
    gate = "sh -c " + shell_quote(fmt::format("cd {} || exit 125; {}", back, gate));
  }
  // A branch that was forked before a speed-up is slower than the baseline, and innocent.
  return fmt::format("{0} bisect start --first-parent {1} {2} && {0} bisect run {3}", git,
                     short_hash(range->first_bad), short_hash(range->last_good), gate);
}

}  // namespace kg
