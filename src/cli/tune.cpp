#include "run/tune.hpp"

#include <memory>

#include "cli/outputs.hpp"
#include "cli/progress.hpp"
#include "cli/run_flags.hpp"
#include "report/summary.hpp"
#include "report/view/report_view.hpp"

namespace kg {

Action declare_tune(Arguments& arguments) {
  struct Options {
    RunFlags flags;
    Outputs outputs;
    std::string criterion;
  };
  const auto options = std::make_shared<Options>();
  options->flags.declare(arguments);
  arguments.option("--criterion", "NAME", store(options->criterion),
                   "What to choose by: time (the default), speedup, PHASE or PHASE.speedup");
  options->outputs.declare(arguments);
  return [options] {
    options->outputs.check(options->flags.files);
    const std::vector<Case> cases = options->flags.load();
    const Report report = with_progress([&](const OnProgress& on_progress) {
      return tune(options->flags.run, cases, options->criterion, on_progress);
    });
    options->outputs.publish(view::view_of(report));
    return exit_code(report.status);
  };
}

}  // namespace kg
