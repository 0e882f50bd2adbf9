#include <spdlog/spdlog.h>

#include <memory>

#include "cli/run_command.hpp"
#include "commands/sweep.hpp"

namespace kg {
namespace {

struct Options : RunCommand {
  bool bisect = false;
  std::vector<FindingKind> sought;

  int gate() {
    return execute([&](std::span<const Case> cases, const RunHooks& hooks) {
      return sweep("gate", flags.run, cases, {}, hooks);
    });
  }

  int gate_for_bisect() {
    exit_code_of = [this](const Report& report) { return bisect_exit_code(report, sought); };
    try {
      return gate();
    } catch (const Error& error) {
      spdlog::warn("this commit is skipped: {}", error.what());
      return bisect_skip_code;
    }
  }
};

}  // namespace

Action declare_gate(Arguments& arguments) {
  const auto options = std::make_shared<Options>();
  options->flags.declare(arguments);
  arguments.flag("--bisect", options->bisect,
                 "For git bisect run: exit 125 where the commit cannot be built or judged");
  arguments.options("--bisect-for", "KIND,...",
                    std::bind_front(add_kinds, std::ref(options->sought)),
                    "With --bisect: only these failures make a commit bad, and others skip it");
  options->outputs.declare(arguments);
  return [options] {
    if (!options->bisect && !options->sought.empty()) throw Error("--bisect-for needs --bisect");
    return options->bisect ? options->gate_for_bisect() : options->gate();
  };
}

}  // namespace kg
