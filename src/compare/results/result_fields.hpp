// Names the enums of a result set for the JSON codec, which both layouts and the output of `diff`
// need.
#pragma once

#include "compare/results/results.hpp"
#include "report/report_fields.hpp"

namespace kg::codec {

inline Names names_of(Tag<MeasureKind>) { return measure_kind_names(); }
inline Names names_of(Tag<Better>) {
  static const std::vector<std::string> names{"lower", "higher"};
  return names;
}

}  // namespace kg::codec
