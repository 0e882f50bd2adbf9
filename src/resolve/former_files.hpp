// Gets a case file's earlier text from git, for --base.
#pragma once

#include "suite/suite.hpp"

namespace kg {

// The case file as it was at the revision. If it was not there, the files that have gone since and
// that it may have been renamed from. None when git knows neither the file's folder nor the
// revision.
std::vector<FormerFile> former_files(const Path& case_file, const std::string& revision);

}  // namespace kg
