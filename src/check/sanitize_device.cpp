#include "base/text.hpp"
#include "check/runs.hpp"
#include "check/sanitize.hpp"
#include "check/sanitizer_log.hpp"
#include "exec/live_executor.hpp"
#include "resolve/cache.hpp"
#include "resolve/toolkit.hpp"

namespace kg {
namespace {

std::optional<Path> find_sanitizer(const Variables& env) {
  for (const std::string& name : toolkit_names("compute-sanitizer", env)) {
    if (auto program = find_program(name, env)) return program;
  }
  return std::nullopt;
}

// The tool expands % in the name of its log.
std::string as_log_name(const Path& file) { return join(split(file.string(), '%'), "%%"); }

Observations run_tool(const CaseContext& context, const Examination& exam, Kernel kernel,
                      const Path& sanitizer, const std::string& tool) {
  const Path log = new_run_folder("sanitized") / "log";
  kernel.role = "sanitized";
  // A library may try calls that fail, and Python may take long to make its first.
  kernel.wrapper = {sanitizer,
                    "--tool",
                    tool,
                    "--log-file",
                    as_log_name(log),
                    "--padding",
                    "256",
                    "--report-api-errors",
                    "no",
                    "--show-backtrace",
                    "device",
                    "--launch-timeout",
                    "0"};
  const Case& one = exam.definition;
  CallResult call;
  {
    LiveExecutor executor(context.kernels, kernel, one.problem.tensors,
                          one.problem.params.with(one.candidate.params),
                          exam.sides.candidate->steps());
    call = later_run(executor, exam.oracle.declared(), Side::candidate, {}, false).call;
  }
  Observations seen = read_sanitizer_log(tool, std::filesystem::exists(log) ? read_file(log) : "");
  if (!call.returned && (seen.empty() || has_kind(seen, FindingKind::skipped))) {
    const std::string why = split(call.faults.front().message, '\n').front();
    if (seen.empty())
      seen.push_back({FindingKind::skipped, tool + " could not check the candidate"});
    seen.back().message += "; under it, the candidate failed: " + why;
  }
  return seen;
}

}  // namespace

Observations sanitize_on_device(const CaseContext& context, const Examination& exam,
                                const Kernel& kernel) {
  const std::optional<Path> sanitizer = find_sanitizer(kernel.spec.env);
  if (!sanitizer) {
    return {{FindingKind::skipped,
             "--sanitize needs compute-sanitizer, on the PATH or in $CUDA_HOME/bin"}};
  }
  Observations seen;
  for (const char* tool : {"memcheck", "racecheck"})
    std::ranges::move(run_tool(context, exam, kernel, *sanitizer, tool), std::back_inserter(seen));
  return seen;
}

}  // namespace kg
