#include <spdlog/spdlog.h>

#include <memory>

#include "base/error.hpp"
#include "cli/outputs.hpp"
#include "render/view/report_view.hpp"
#include "report/json.hpp"
#include "report/nights.hpp"
#include "report/shards.hpp"
#include "report/summary.hpp"

namespace kg {

Action declare_merge(Arguments& arguments) {
  struct Options {
    std::vector<Path> files;
    std::optional<Path> history;
    bool of_runs = false;
    Outputs outputs;
  };
  const auto options = std::make_shared<Options>();
  arguments.options("reports", "FILE", append_to(options->files), "The shards' reports");
  arguments.option("--history", "DIR", store(options->history),
                   "Add the night to this folder, in place of its shards");
  arguments.flag("--runs", options->of_runs,
                 "They are whole runs of different cases, with kernels of their own");
  options->outputs.declare(arguments);
  return [options] {
    options->outputs.check(options->files);
    std::vector<ReportFile> parts;
    parts.reserve(options->files.size());
    for (const Path& file : options->files) parts.push_back({file, read_report(file)});
    std::vector<std::string> replaced;
    for (const auto& [file, report] : parts) {
      if (report.night && report.shard) replaced.push_back(night_file_name(report));
      if (options->history && !report.night)
        throw Error("{}: it was swept without --history, so it has no baselines", file.string());
    }
    const Report merged =
        options->of_runs ? join_runs(std::move(parts)) : merge_reports(std::move(parts));
    if (const std::optional<Path>& history = options->history) {
      add_night(*history, merged);
      for (const std::string& name : replaced) std::filesystem::remove(*history / name);
    } else if (merged.night) {
      spdlog::warn("without --history, this night counts only where its shards have added it");
    }
    options->outputs.publish(view::view_of(merged));
    return exit_code(merged.status);
  };
}

}  // namespace kg
