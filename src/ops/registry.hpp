// Finds the built-in ops by name. A new op is added to the list in registry.cpp.
#pragma once

#include <span>

#include "model/op.hpp"

namespace kg {

std::span<const Op* const> all_ops();
const Op* find_op(std::string_view name);  // null when unknown

inline bool is_custom(const Op& op) { return op.name() == "custom"; }

}  // namespace kg
