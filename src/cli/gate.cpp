#include <memory>

#include "cli/run_command.hpp"
#include "commands/sweep.hpp"

namespace kg {

Action declare_gate(Arguments& arguments) {
  const auto command = std::make_shared<RunCommand>();
  command->flags.declare(arguments);
  command->outputs.declare(arguments);
  return [command] {
    return command->execute([&](std::span<const Case> cases, const RunHooks& hooks) {
      return sweep("gate", command->flags.run, cases, {}, hooks);
    });
  };
}

}  // namespace kg
