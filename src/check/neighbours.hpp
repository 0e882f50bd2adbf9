// Lists the variations of a case that --explore tries: other sizes, and other ways to store one
// tensor.
#pragma once

#include <functional>

#include "suite/suite.hpp"

namespace kg {

// A way to store one tensor otherwise, whatever its size. Nothing where it does not apply.
using Storage = std::function<std::optional<Restride>(const Layout&)>;

// A case near a declared one.
struct Neighbour {
  Params params;
  std::string tensor;  // the one that is stored otherwise, if any
  std::string storage_name;
  Storage storage;

  // Nothing when the result is not a valid case.
  std::optional<Case> build(const Case& declared) const;
  // "cols=3, x transposed", without the params that are as `implied`.
  std::string spelling(const Params& implied = {}) const;
};

// Throws Error unless it is one of this case's.
Neighbour parse_neighbour(const std::string& spelling, const Case& one, int64_t reach);

// Sizes at which a case takes milliseconds, as near its own as that allows.
Params affordable_sizes(const Case& one);

// Seeded by the case. Huge strides put elements past `reach`.
std::vector<Neighbour> neighbours_of(const Case& one, int64_t reach);

}  // namespace kg
