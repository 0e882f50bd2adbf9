// Defines what each kind of kernel, such as a builtin, a C source or a Python function, must supply
// to be made loadable.
#pragma once

#include "base/process.hpp"
#include "resolve/resolver.hpp"
#include "resolve/revision.hpp"
#include "resolve/spelling.hpp"

namespace kg {

// One kernel to make loadable. Its `build` has run, and with a revision every path in `spec` and
// `file` already points into the old tree.
struct KernelRequest {
  KernelSpec spec;
  Spelling spelling;
  Path file;  // the target as an absolute path, which need not exist
  const OldTree* old_tree = nullptr;
  Params device;
  ResolveOptions options;

  bool on_cuda() const { return device.contains("device") && device.text("device") == "cuda"; }
};

// Thrown for a kernel that is not there, which is no error at an old revision.
struct KernelAbsent {
  Path file;
};

// A row of the registry in kinds.cpp. `resolve` fills in the loadable's command and target and the
// record's digests, and adds to the environment.
struct KernelKind {
  std::string_view language;
  bool (*matches)(const Spelling&);
  ResolvedKernel (*resolve)(const KernelRequest&);
};

// Throws Error when the spelling is of no kind.
const KernelKind& kind_of(const Spelling& spelling);

ResolvedKernel resolve_builtin(const KernelRequest& request);
ResolvedKernel resolve_library(const KernelRequest& request);
ResolvedKernel resolve_c(const KernelRequest& request);
ResolvedKernel resolve_cpp(const KernelRequest& request);
ResolvedKernel resolve_cuda(const KernelRequest& request);
ResolvedKernel resolve_stored(const KernelRequest& request);
ResolvedKernel resolve_python(const KernelRequest& request);

}  // namespace kg
