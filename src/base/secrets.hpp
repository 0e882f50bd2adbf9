// Keeps the values of a case's `env` out of results, since they may be tokens or passwords.
#pragma once

#include "base/process.hpp"

namespace kg {

// What is recorded in place of a value. It shows that the value has changed.
std::string digest_of_variable(const std::string& name, const std::string& value);

// The text with "${NAME}" for each of these values, and for their telling parts. Very short ones
// would match by chance, and stay.
std::string without_values(std::string text, const Variables& env);

}  // namespace kg
