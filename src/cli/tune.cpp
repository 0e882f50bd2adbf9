#include "commands/tune.hpp"

#include <memory>

#include "cli/run_command.hpp"

namespace kg {

Action declare_tune(Arguments& arguments) {
  struct Options : RunCommand {
    std::string criterion;
  };
  const auto options = std::make_shared<Options>();
  options->flags.declare(arguments);
  arguments.option("--criterion", "NAME", store(options->criterion),
                   "What to choose by: time (the default), speedup, PHASE or PHASE.speedup");
  options->declare_resume(arguments);
  options->outputs.declare(arguments);
  return [options] {
    return options->execute([&](std::span<const Case> cases, const RunHooks& hooks) {
      return tune(options->flags.run, cases, options->criterion, hooks);
    });
  };
}

}  // namespace kg
