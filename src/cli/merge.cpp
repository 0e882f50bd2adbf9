#include <memory>

#include "cli/outputs.hpp"
#include "render/view/report_view.hpp"
#include "report/json.hpp"
#include "report/shards.hpp"
#include "report/summary.hpp"

namespace kg {

Action declare_merge(Arguments& arguments) {
  struct Options {
    std::vector<Path> files;
    Outputs outputs;
  };
  const auto options = std::make_shared<Options>();
  arguments.options("reports", "FILE", append_to(options->files), "The shards' reports");
  options->outputs.declare(arguments);
  return [options] {
    options->outputs.check(options->files);
    std::vector<ReportFile> parts;
    parts.reserve(options->files.size());
    for (const Path& file : options->files) parts.push_back({file, read_report(file)});
    const Report merged = merge_reports(std::move(parts));
    options->outputs.publish(view::view_of(merged));
    return exit_code(merged.status);
  };
}

}  // namespace kg
