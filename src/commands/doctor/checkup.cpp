#include "commands/doctor/checkup.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "commands/runner.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

LanguageCheck check_starter(const Path& folder, RunOptions options, Params& environment) {
  LanguageCheck check{.language = folder.filename()};
  options.timing = false;
  try {
    std::vector<Case> cases = load_suite(std::array{folder / "cases.json"}, {}).cases;
    cases.resize(1, cases.front());
    Runner runner(std::move(options), cases);
    runner.prepare();
    const CaseResult result = runner.run(cases.front());
    Report report = runner.start_report("doctor");
    // These describe wherever kernelgate is installed, not the user's tree.
    report.environment.erase("git_revision");
    report.environment.erase("git_dirty");
    environment = report.environment.with(runner.device_facts()).with(environment);
    check.works = result.status == CaseStatus::passed;
    if (check.works) {
      check.detail = runner.kernel_records().at(result.candidate.kernel).compiler;
    } else {
      check.detail = result.findings.empty() ? result.skip_reason : result.findings.front().message;
    }
  } catch (const Error& error) {
    check.detail = error.what();
  }
  return check;
}

}  // namespace

std::vector<LanguageCheck> check_languages(const RunOptions& options, Params& environment) {
  std::vector<LanguageCheck> checks;
  for (const auto& folder : std::filesystem::directory_iterator(resource_folder() / "templates"))
    checks.push_back(check_starter(folder, options, environment));
  std::ranges::sort(checks, {}, &LanguageCheck::language);
  return checks;
}

std::optional<Timing> time_against_itself(RunOptions options) {
  // The param keeps it from passing for unchanged.
  std::array cases{parse_single_case(
      R"({"op": "matmul", "params": {"m": 80, "n": 80, "k": 80}, "original": "builtin:matmul_simple",
          "candidate": {"kernel": "builtin:matmul_simple", "params": {"unused": 1}}})",
      ".")};
  cases.front().file = "doctor";
  options.threads = 1;
  return Runner(std::move(options), cases).run(cases.front()).timing;
}

}  // namespace kg
