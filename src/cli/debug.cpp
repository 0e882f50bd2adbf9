#include "commands/debug.hpp"

#include <spdlog/spdlog.h>

#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "cli/outputs.hpp"
#include "cli/run_flags.hpp"
#include "commands/sweep.hpp"
#include "judge/policy.hpp"
#include "render/view/report_view.hpp"

namespace kg {
namespace {

void require_one(std::span<const Case> cases) {
  if (cases.empty()) throw Error("no case is selected; `kernelgate list` gives their ids");
  if (cases.size() == 1) return;
  throw Error("debug takes one case, and {} are selected; choose one, as in --only {}",
              cases.size(), shell_quote(glob_for(cases.front().id)));
}

int debug(RunFlags& flags, const std::string& prefix) {
  const std::vector<Case> cases = flags.load();
  require_one(cases);
  RunOptions& options = flags.run;
  std::shared_ptr<const Scene> scene;
  options.on_scene = [&](std::shared_ptr<const Scene> chosen) { scene = std::move(chosen); };
  options.timing = false;
  options.debug_flags = debug_flags_for(prefix);
  const auto ignore = [](auto&&...) {};
  const Report report = sweep("debug", options, cases, {}, {ignore, ignore});
  Outputs().write(view::view_of(report));

  const bool has_failed = report.status == RunStatus::failed;
  if (!scene) return exit_code(report.status);
  if (!options.probe.empty() && !has_failed && scene->name != options.probe) {
    throw Error(R"(--probe: the case has none named "{}"; it has: {})", options.probe,
                join(report.cases.front().probes, "; "));
  }
  std::fflush(stdout);
  spdlog::info("calling the candidate with {}", printable(scene->name));
  replay_in_foreground(*scene, has_failed, prefix);
}

}  // namespace

Action declare_debug(Arguments& arguments) {
  const auto flags = std::make_shared<RunFlags>();
  const auto prefix = std::make_shared<std::string>();
  flags->declare(arguments);
  arguments.option("--wrap", "CMD", store(*prefix),
                   "Make the call behind this shell command, such as gdb or 'valgrind -q'");
  return [=] { return debug(*flags, *prefix); };
}

}  // namespace kg
