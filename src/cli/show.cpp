#include <memory>

#include "cli/result_files.hpp"
#include "render/view/report_view.hpp"
#include "render/view/results_view.hpp"
#include "report/summary.hpp"

namespace kg {

Action declare_show(Arguments& arguments) {
  struct Options : ResultFiles {
    Path file;
  };
  const auto options = std::make_shared<Options>();
  arguments.option("report", "FILE", store(options->file), "A report, or another tool's results");
  options->declare(arguments);
  return [options] {
    options->protect({options->file});
    const auto file = options->loader.load(options->file);
    std::visit([&](const auto& loaded) { options->outputs.write(view::view_of(loaded)); }, file);
    const auto* foreign = std::get_if<ResultSet>(&file);
    return foreign != nullptr && foreign->rows.empty() ? exit_code(RunStatus::incomplete) : 0;
  };
}

}  // namespace kg
