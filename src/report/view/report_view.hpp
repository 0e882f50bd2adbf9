#pragma once

#include "report/scaling.hpp"
#include "report/view/document.hpp"

namespace kg::view {

// The report must outlive the document.
Document view_of(const Report& report);

Section scaling_section(const std::vector<Scaling>& series);

}  // namespace kg::view
