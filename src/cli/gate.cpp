#include <memory>

#include "cli/outputs.hpp"
#include "cli/progress.hpp"
#include "cli/run_flags.hpp"
#include "report/summary.hpp"
#include "report/view/report_view.hpp"
#include "run/runner.hpp"

namespace kg {
namespace {

struct GateOptions {
  RunFlags flags;
  Outputs outputs;
};

Report run_gate(RunFlags& flags, const OnProgress& on_progress) {
  const std::vector<Case> cases = flags.load();
  Runner runner(flags.run, cases);
  Report report = runner.start_report("gate");
  for (const Case& one : cases) {
    on_progress(report.cases.size(), cases.size(), one.id);
    report.cases.push_back(runner.run(one));
  }
  finish_report(report);
  return report;
}

}  // namespace

Action declare_gate(Arguments& arguments) {
  const auto options = std::make_shared<GateOptions>();
  options->flags.declare(arguments);
  options->outputs.declare(arguments);
  return [options] {
    options->outputs.check(options->flags.files);
    const Report report = with_progress(
        [&](const OnProgress& on_progress) { return run_gate(options->flags, on_progress); });
    options->outputs.publish(view::view_of(report));
    return exit_code(report.status);
  };
}

}  // namespace kg
