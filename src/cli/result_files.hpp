// The options and the loader behind `show`, `diff` and `history`.
#pragma once

#include "cli/outputs.hpp"
#include "compare/results/loader.hpp"

namespace kg {

// What the commands that read result files share.
struct ResultFiles {
  ResultLoader loader;
  Outputs outputs;
  std::vector<Path> layout_files;

  // Throws Error if an output would overwrite one of these, or a layout.
  void protect(std::vector<Path> inputs) const {
    inputs.insert(inputs.end(), layout_files.begin(), layout_files.end());
    outputs.check(inputs);
  }

  void declare(Arguments& arguments) {
    outputs.declare_with_format(arguments);
    arguments.options(
        "--layout", "FILE",
        [this](const std::string& file) { loader.add_layout(layout_files.emplace_back(file)); },
        "Where your own tool's files keep their rows, verdicts and times");
    arguments.option("--unit", "UNIT", std::bind_front(&ResultLoader::assume_unit, &loader),
                     "Of a Triton CSV whose columns name none: ms, GB/s, TFLOPS, ...");
  }
};

}  // namespace kg
