// Compares and words flat sets of named values: environments, policies and settings.
#pragma once

#include <span>
#include <vector>

#include "model/report.hpp"

namespace kg {

// The names that only one holds, or whose values read differently.
std::vector<std::string> differing_names(const Params& one, const Params& other);

// All of them in one. Where they differ, each distinct value is listed.
Params joint_facts(std::span<const Params* const> all);

// Those of them that both have, so that a fact which one does not record is no difference.
std::vector<std::string> conflicting_names(const Params& one, const Params& other);

// Whether tracked files differed from the commit.
bool is_dirty(const Params& environment);
// "3f2a91c07d1e", and " with uncommitted changes" if so; empty if the environment names no commit.
std::string commit_in(const Params& environment);
// Which commit it ran, and against which, in words; empty if it names none.
std::string commits_of(const Report& report);

// "12% in backward, 5.5% in total", or "5.5%"
std::string amounts_of(const Slowdowns& slowdowns);

}  // namespace kg
