// Makes probes for an op whose mathematics is unknown. Each changes the declared values in a way
// that has exposed faults in many kernels.
#pragma once

#include "oracle/reference_kernel.hpp"
#include "oracle/screening.hpp"

namespace kg {

// Changes one input's values, which are in row-major order.
using Change = std::function<void(std::vector<double>& values, const Shape& shape)>;

struct GenericProbe {
  std::string name;  // completes "with ..."
  std::map<std::string, Change> changes;
  Scope scope = Scope::sums;
  bool leaves_domain = false;  // for a value that the op gives a meaning, such as "ignore this"
};

// Those most likely to show a fault come first.
std::vector<GenericProbe> generic_probes(const Problem& problem, const Tensors& declared,
                                         const Hints& hints, uint64_t seed);
// Those that change floats.
std::vector<GenericProbe> float_probes(const Problem& problem, const Tensors& declared,
                                       const Hints& hints, uint64_t seed);
// Those that change integers and booleans.
std::vector<GenericProbe> integer_probes(const Problem& problem, const Hints& hints, uint64_t seed);

// Whether a generic probe may change it.
bool is_variable(const TensorSpec& spec);

// The declared inputs with its changes, kept to each one's domain. Nothing if that undoes them all.
std::optional<Tensors> apply(const GenericProbe& probe, const Problem& problem,
                             const Tensors& declared);

Change scaled(double factor);
// For a kernel that skips a byte, a vector or a tile of zeros, which chance seldom makes.
Change run_of_zeros();
// Sets each element from its value, its row and its column, where a row runs along the last axis.
Change by_place(
    std::function<double(double value, int64_t row, int64_t column, int64_t width)> rule);

}  // namespace kg
