#include <unistd.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "resolve/former_files.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

constexpr int nothing_selected_exit_code = 3;

struct ListOptions {
  std::vector<Path> files;
  SuiteOptions suite{.former_files = former_files, .needs_kernels = false};
  bool expand = false;
};

int list(const ListOptions& options) {
  const std::vector<Case> cases = load_suite(options.files, options.suite).cases;
  if (cases.empty()) {
    fmt::print(stderr, "kernelgate: no case is selected\n");
    return nothing_selected_exit_code;
  }
  std::vector<std::string> entries;
  entries.reserve(cases.size());
  for (const Case& one : cases)
    entries.emplace_back(options.expand ? trim(to_case_file(one, {}, EnvValues::shown)) : one.id);
  const std::string text = options.expand ? "[" + join(entries, ", ") + "]" : join(entries, "\n");
  write_all(STDOUT_FILENO, text + "\n", "standard output");
  return 0;
}

}  // namespace

Action declare_list(Arguments& arguments) {
  const auto options = std::make_shared<ListOptions>();
  arguments.options("cases", "FILE", append_to(options->files), "Case files");
  arguments.options("--only", "GLOB", append_to(options->suite.only),
                    "Select cases by id; * and ? match");
  arguments.options("--set", "NAME=VALUE", append_to(options->suite.set), "Override a param");
  SuiteOptions& suite = options->suite;
  arguments.option(
      "--seed", "N", [&suite](const std::string& text) { suite.seed = parse_integer(text, 0); },
      "Override every case's seed");
  arguments.option("--candidate", "KERNEL", store(suite.candidate),
                   "Replace the candidate in every case");
  arguments.option("--original", "KERNEL", store(suite.original),
                   "Replace the original in every case");
  arguments.option("--base", "REV", store(suite.base),
                   "Take each original from its candidate at this git revision");
  arguments.flag("--expand", options->expand, "Print each case in full, as a case file");
  return [options] { return list(*options); };
}

}  // namespace kg
