// Reads a tensor entry's "file", and checks the entry against the file's header.
#pragma once

#include "suite/source.hpp"

namespace kg {

TensorFile read_file_name(Node name, const Path& folder);

// Takes from the file what the entry leaves open, and throws if the two disagree.
void fit_to_file(const CaseSource& source, TensorSpec& spec, const TensorSource& entry,
                 const TensorFile& file);
// Throws if a quantised tensor's file holds codes, and the case has no values for this part.
void check_file_of_codes(const CaseSource& source, const TensorSpec& spec, const TensorSpec& part);

}  // namespace kg
