#include <memory>

#include "cli/result_files.hpp"
#include "render/view/results_view.hpp"
#include "report/summary.hpp"

namespace kg {

Action declare_history(Arguments& arguments) {
  struct Options : ResultFiles {
    Path folder;
    std::vector<std::string> only;
  };
  const auto options = std::make_shared<Options>();
  arguments.option("folder", "DIR", store(options->folder), "Holds one result file for each run");
  arguments.options("--only", "GLOB", append_to(options->only), "Select cases by id");
  options->declare(arguments);
  return [options] {
    const History history = read_history(options->folder, options->loader, options->only);
    options->protect(history.files);
    const view::Document document = view::view_of(history);
    options->outputs.publish(document);
    return exit_code(document.status.value_or(RunStatus::passed));
  };
}

}  // namespace kg
