// Provides the private folders in which kernels are compiled and old revisions are checked out.
#pragma once

#include "base/files.hpp"

namespace kg {

// $XDG_CACHE_HOME/kernelgate, or a temporary folder where that cannot be written. Code is loaded
// from it, so it belongs to this user and nobody else can enter it.
Path cache_folder();

// Where this run compiles and checks out. It starts empty and is emptied again at exit, so nothing
// built is ever reused. Runs that follow one another get the same path, which ccache needs.
const Path& run_folder();

// Other runs then keep out of it for as long as the next program lives. The first after that
// empties it.
void hold_run_folder_across_exec();

// A new, empty folder in it, such as "compiled-2".
Path new_run_folder(const std::string& purpose);

}  // namespace kg
