// Finds the shapes and dtypes of outputs that a `custom` case leaves out, by calling its Python
// reference or original once.
#pragma once

#include "exec/kernels.hpp"

namespace kg {

// The kernel that is called to show a case's outputs, if it declares none. Throws Error unless that
// is written in Python.
const Kernel& output_shower(const CaseContext& context);

// The case with the outputs that this kernel returns. Its neighbours get theirs in the same way.
// Throws Error.
Case with_shown_outputs(const CaseContext& context);

}  // namespace kg
