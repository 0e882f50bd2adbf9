#include "commands/rank.hpp"

#include <memory>

#include "base/error.hpp"
#include "cli/outputs.hpp"
#include "cli/progress.hpp"
#include "cli/run_flags.hpp"
#include "render/view/ranking_view.hpp"

namespace kg {
namespace {

// An order needs no verdict on a slowdown of two percent, which is what takes `gate` longer.
constexpr double time_budget_s = 0.3;

struct Options {
  RunFlags flags;
  std::vector<std::string> candidates;
  Outputs outputs;
};

int rank_candidates(Options& options) {
  RunFlags& flags = options.flags;
  options.outputs.check(flags.files);

  flags.suite.needs_kernels = false;
  if (flags.load().empty()) throw Error("no case is selected");
  std::vector<Entrant> entrants;
  for (const std::string& kernel : options.candidates) {
    flags.suite.candidate = kernel;
    entrants.push_back({kernel, load_suite(flags.files, flags.suite).cases});
  }
  RunOptions& run = flags.run;
  run.time_budget_s = run.time_budget_s.value_or(time_budget_s);
  // A candidate that hangs does so on its first call, which may also compile.
  if (!flags.has_compile_timeout) run.compile_timeout_s = std::max(10 * run.timeout_s, 20.0);

  Ranking ranking;
  with_progress([&](const OnProgress& on_progress) {
    ranking = rank(run, entrants, on_progress,
                   [&](std::span<const Path> files) { options.outputs.check(files); });
  });
  options.outputs.publish(view::view_of(ranking));
  return 0;
}

}  // namespace

Action declare_rank(Arguments& arguments) {
  const auto options = std::make_shared<Options>();
  arguments.option("cases", "FILE", append_to(options->flags.files), "A case file");
  arguments.options("candidates", "KERNEL", append_to(options->candidates),
                    "The candidates; a file alone has the function of the case's own");
  options->flags.declare_judging(arguments);
  options->outputs.declare(arguments);
  return [options] { return rank_candidates(*options); };
}

}  // namespace kg
