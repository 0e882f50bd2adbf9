#include "commands/verify/verify.hpp"

#include <memory>

#include "cli/outputs.hpp"
#include "render/view/verification_view.hpp"

namespace kg {

Action declare_verify(Arguments& arguments) {
  struct Options {
    Path report;
    std::optional<Path> saved;
    Outputs outputs;
  };
  const auto options = std::make_shared<Options>();
  arguments.option("report", "FILE", store(options->report), "A report");
  arguments.option("--saved", "DIR", store(options->saved),
                   "The folder that --save wrote (default: the one that the report names)");
  options->outputs.declare_with_format(arguments);
  return [options] {
    options->outputs.check(std::array{options->report});
    const Verification verification = verify(options->report, options->saved);
    options->outputs.publish(view::view_of(verification));
    return exit_code(verification.status());
  };
}

}  // namespace kg
