#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "resolve/python.hpp"

namespace kg {
namespace {

struct Options {
  std::vector<std::string> paths;
  std::string folder;
  std::string python;
  bool shrinks = false;
};

// The suites' problems are Python code, so Python reads them.
int import_suites(const Options& options) {
  if (options.folder.empty()) throw Error("-o DIR is required; see kernelgate import --help");
  Process reader{{find_interpreter(options.python), resource_folder() / "python/import_suites.py",
                  options.folder, options.shrinks ? "shrink" : "whole"}};
  reader.arguments.insert(reader.arguments.end(), options.paths.begin(), options.paths.end());
  const ProcessResult result = run_process(reader);
  if (!result.ok()) throw Error("{}", trim(result.err));
  fmt::print("{}", result.out);
  return 0;
}

}  // namespace

Action declare_import(Arguments& arguments) {
  const auto options = std::make_shared<Options>();
  arguments.options(
      "paths", "PATH", append_to(options->paths),
      "Problems of KernelBench, FlashInfer-Bench or SOL-ExecBench, or folders of them");
  arguments.option("-o,--output", "DIR", store(options->folder), "Write cases.json here");
  arguments.flag("--shrink", options->shrinks, "Make the sizes small enough for a CPU");
  arguments.option("--python", "PROGRAM", store(options->python),
                   "The interpreter that reads them (default: the active one)");
  return [options] { return import_suites(*options); };
}

}  // namespace kg
