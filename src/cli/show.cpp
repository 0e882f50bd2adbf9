#include <memory>

#include "cli/outputs.hpp"
#include "report/json.hpp"
#include "report/view/report_view.hpp"

namespace kg {

Action declare_show(Arguments& arguments) {
  struct Options {
    Path file;
    Outputs outputs;
  };
  const auto options = std::make_shared<Options>();
  arguments.option("report", "FILE", store(options->file), "A report");
  options->outputs.declare_with_format(arguments);
  return [options] {
    options->outputs.write(view::view_of(read_report(options->file)));
    return 0;
  };
}

}  // namespace kg
