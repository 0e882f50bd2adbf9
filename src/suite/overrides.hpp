// Applies the command line's changes, such as --set and --candidate, to cases before they are
// expanded.
#pragma once

#include "suite/source.hpp"

namespace kg {

// What JSON would make of the text, since a kernel's own params have no declared types.
Value infer_value(std::string_view text);

// Gives the param that value in the case and in each kernel that has its own; false if none takes
// it.
bool override_param(CaseSource& source, const std::string& name, const Value& given);

// Applies every option but `only`. Throws Error on a --set that none of the sources takes.
void apply_options(const Sources& sources, const SuiteOptions& options);

}  // namespace kg
