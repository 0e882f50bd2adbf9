#pragma once

#include "run/trial.hpp"

namespace kg {

// Elements that hold the poison after both of two calls with different poisons.
std::optional<Finding> unwritten_elements(const Problem& problem, const Tensors& first,
                                          uint8_t first_poison, const Tensors& second,
                                          uint8_t second_poison);

// Whether any element of a pure output still holds the poison.
bool holds_poison(const Problem& problem, const Tensors& outputs, uint8_t poison);

// Where two results that should be equal bit for bit differ.
std::string describe_difference(const Problem& problem, const Tensors& first,
                                const Tensors& second);

// Whether the call's outputs go on changing from the copy that was `judged`. If so, `findings` are
// rewritten to say that.
bool blame_late_work(const Problem& problem, Side& candidate, const CallResult& call,
                     const Tensors& judged, uint8_t poison, std::vector<Finding>& findings);

// The candidate's last call on `trial` gave wrong values. Further calls tell why, and this rewrites
// `findings` to name the cause: late work, a result left from `earlier`, elements never written,
// memory assumed to be zero, or a race.
void diagnose(Trial& trial, Side& candidate, const CallResult& call, const Tensors* earlier,
              std::vector<Finding>& findings);

// If the candidate's wrong values on `trial` are right for the `earlier` values of one input, it
// has kept something made from that input, and `findings` are rewritten to say so.
void blame_stale_input(const CaseContext& context, const Trial& trial, const Tensors& earlier,
                       std::vector<Finding>& findings);

}  // namespace kg
