// Keeps the values of a case's `env` out of its result, since they may be secrets.
#pragma once

#include "base/process.hpp"
#include "model/report.hpp"

namespace kg {

// Takes them out of all that a kernel has said: messages, notes and refusals.
void hide_values(CaseResult& result, const Variables& env);

// The first files of format version 1 hold the values themselves. These two put digests in their
// place, in the text of a case file and in a result that has just been read.
std::string without_env_values(const std::string& case_file);
void migrate_env_values(CaseResult& result);

}  // namespace kg
