// Holds what is kept of one run of the candidate, for --save and for `debug`: its tensors, and the
// requests that would repeat it.
#pragma once

#include "tensor/tensor.hpp"
#include "worker/loadable.hpp"
#include "worker/messages.hpp"

namespace kg {

// All that a worker was given for it.
struct Recording {
  Loadable loadable;
  std::string device;
  BindRequest binding;
  std::vector<Patch> memory;  // as it started
  std::vector<ReplayStep> calls;
};

struct Scene {
  std::vector<std::shared_ptr<const Recording>> runs;  // after any that its fault needs
  Tensors tensors;
  std::string definition;  // of its case
  std::string name;        // "the declared values"
};

Replay replay_of(const Scene& scene);

}  // namespace kg
