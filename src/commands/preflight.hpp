// Lists the files that a case and its kernels read, so that a run can digest them and refuse to
// write over them.
#pragma once

#include "exec/kernels.hpp"

namespace kg {

// Its tensor files and checkpoints.
std::vector<Path> data_files(const Case& one);
// Whatever a kernel's spec may name as a file, whether or not it builds.
std::vector<Path> named_files(const KernelSpec& spec);
// What the compiler or the worker has read for it.
std::vector<Path> source_files(const Kernel& kernel);

}  // namespace kg
