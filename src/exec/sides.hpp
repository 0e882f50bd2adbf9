// Pairs the executors of the candidate and the original, which are the two sides of a case.
#pragma once

#include "exec/executor.hpp"
#include "exec/kernels.hpp"
#include "exec/shared_inputs.hpp"

namespace kg {

// The executors of one case.
struct Sides {
  std::unique_ptr<SharedInputs> shared;  // for a sequence: what no kernel may write
  std::unique_ptr<Executor> candidate;
  std::unique_ptr<Executor> original;  // null when the case names none, or it is absent
  std::string absent;                  // why it cannot be had at its revision
  bool is_parallel = false;            // the device is, whatever the kernel does
  bool watches_streams = false;

  Executor& operator[](Side side) const { return side == Side::candidate ? *candidate : *original; }

  // Ends the case for both, and adds what they have used to the evidence.
  void release(Evidence& evidence) const;
};

Sides live_sides(const CaseContext& context);

}  // namespace kg
