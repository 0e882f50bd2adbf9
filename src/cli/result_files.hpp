#pragma once

#include "cli/outputs.hpp"
#include "report/results/loader.hpp"

namespace kg {

// What the commands that read result files share.
struct ResultFiles {
  ResultLoader loader;
  Outputs outputs;

  void declare(Arguments& arguments) {
    outputs.declare_with_format(arguments);
    arguments.options(
        "--layout", "FILE", [this](const std::string& file) { loader.add_layout(file); },
        "Where your own tool's files keep their rows, verdicts and times");
  }
};

}  // namespace kg
