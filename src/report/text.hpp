#pragma once

#include "report/model.hpp"

namespace kg {

struct TextStyle {
  bool colour = false;
};

// The table of cases, then each finding with its repro line, then the totals.
std::string render_text(const Report& report, const TextStyle& style);

}  // namespace kg
