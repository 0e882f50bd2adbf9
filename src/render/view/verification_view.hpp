// Lays out the result of `verify` as a Document, with each disagreement under its case.
#pragma once

#include "render/view/document.hpp"
#include "report/verification.hpp"

namespace kg::view {

// The argument must outlive its document.
Document view_of(const Verification& verification);

}  // namespace kg::view
