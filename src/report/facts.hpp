#pragma once

#include <span>
#include <vector>

#include "base/params.hpp"

// Flat sets of named values: environments, policies, settings.
namespace kg {

// The names that only one holds, or whose values read differently.
std::vector<std::string> differing_names(const Params& one, const Params& other);

// All of them in one. Where they differ, each distinct value is listed.
Params joint_facts(std::span<const Params* const> all);

}  // namespace kg
