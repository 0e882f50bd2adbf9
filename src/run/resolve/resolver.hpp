#pragma once

#include <memory>

#include "report/model.hpp"
#include "suite/case.hpp"
#include "worker/loadable.hpp"

namespace kg {

struct ResolveOptions {
  double compile_timeout_s = 600;
  std::string python;  // --python; empty for the active environment's
};

struct ResolvedKernel {
  Loadable loadable;
  KernelRecord record;
  Path folder;  // what the names in `record.sources` start from
  double compile_ms = 0;
  // Why it does not exist at its revision; nothing but `record.spec` is then set.
  std::string absent;
};

// Turns kernel spellings into something that a worker can load: finds builtins, checks out
// revisions, runs `build` commands and compiles sources. Each distinct spec is resolved once.
class Resolver {
 public:
  explicit Resolver(ResolveOptions options);
  ~Resolver();

  // `device` is what Device::describe said. Throws Error, in the compiler's words if it has any.
  const ResolvedKernel& resolve(const KernelSpec& spec, const Params& device);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Whether it can only run on a CUDA device, as a .cu file does.
bool needs_cuda(const KernelSpec& spec);

// Completes the record with the source files that a worker named after loading the kernel.
void add_loaded_sources(KernelRecord& record, const ResolvedKernel& kernel,
                        const std::vector<std::string>& files);

}  // namespace kg
