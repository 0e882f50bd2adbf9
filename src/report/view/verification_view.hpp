#pragma once

#include "report/verification.hpp"
#include "report/view/document.hpp"

namespace kg::view {

// The argument must outlive its document.
Document view_of(const Verification& verification);

}  // namespace kg::view
