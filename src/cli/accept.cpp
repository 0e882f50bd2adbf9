#include "commands/accept.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <memory>

#include "base/safe_text.hpp"
#include "cli/command.hpp"
#include "judge/policy.hpp"
#include "report/facts.hpp"

namespace kg {
namespace {

std::string line_of(const Acceptance& entry) {
  return printable(fmt::format("{}: up to {} slower than {}", entry.id, amounts_of(entry.percent),
                               entry.original)) +
         "\n";
}

int accept(const AcceptOptions& options) {
  const std::map<Path, Acceptances> added = accept_slowdowns(options);
  if (added.empty()) {
    spdlog::warn("{} has no slowdown to accept{}", options.report.string(),
                 options.only.empty() ? "" : " in the selected cases");
    return exit_code(RunStatus::incomplete);
  }
  std::string text;
  for (const auto& [case_file, entries] : added) {
    for (const Acceptance& entry : entries) text += line_of(entry);
    text +=
        fmt::format("Commit {} with the change.\n", printable(acceptance_file(case_file).native()));
  }
  write_all(STDOUT_FILENO, text, "standard output");
  return 0;
}

}  // namespace

Action declare_accept(Arguments& arguments) {
  const auto options = std::make_shared<AcceptOptions>();
  arguments.option("report", "FILE", store(options->report), "The report of a gate or a night");
  arguments.options("--only", "GLOB", append_to(options->only), "Select cases by id");
  arguments.option("--reason", "TEXT", store(options->reason), "Why, for whoever reviews it");
  arguments.option("--cases", "FILE", store(options->case_file),
                   "The case file, if it is not where the report says");
  return [options] { return accept(*options); };
}

}  // namespace kg
