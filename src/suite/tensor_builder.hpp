// Turns the entries of a case's `tensors` into TensorSpecs, for one set of params.
#pragma once

#include "suite/source.hpp"

namespace kg {

// All throw InvalidCase when the tensors cannot exist, and NodeError when an entry is miswritten.

// The op's tensors with the case's entries laid over them, or a custom case's own.
// One that leaves its outputs out has only inputs, until those are `shown`.
std::vector<TensorSpec> build_tensors(const CaseSource& source, const Params& params,
                                      const std::vector<TensorSpec>& shown = {});
bool leaves_outputs_out(const CaseSource& source);

// Sets the shape, strides and offset. The dtype and role are final, and the shape is the default.
void lay_out(TensorSpec& spec, const TensorSource& entry, const Params& params);

// With `follow`, a literal size above 1 is taken from the end of that shape instead.
Shape read_shape(Node sizes, const Params& params, const Shape* follow = nullptr);
void check_shape(const TensorSpec& spec, Node place);

// Whether no param is named in the list, or in the strides that the entry has.
bool all_literal(Node numbers);
bool has_literal_strides(const TensorSource& entry);

// A dtype's name, or that of a param which holds one.
DType read_dtype(Node value, const Params& params);
// It may count from the end.
int read_axis(Node value, size_t rank, const Params& params);

Fill read_fill(Node fill, const Layout& layout, const Params& params);

}  // namespace kg
