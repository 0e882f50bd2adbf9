// Takes a kernel as a case spells it, and gives what to load and what to record about it. The other
// headers of this folder mostly serve this one.
#pragma once

#include <memory>

#include "model/case.hpp"
#include "model/report.hpp"
#include "worker/loadable.hpp"

namespace kg {

class OldTree;

struct ResolveOptions {
  double compile_timeout_s = 600;
  std::string python;  // --python; empty for the active environment's
  bool sanitize = false;
  std::vector<std::string> debug_flags;
};

struct ResolvedKernel {
  Loadable loadable;
  KernelRecord record;
  Path folder;  // what the names in `record.sources` start from
  double compile_ms = 0;
  std::map<Path, std::string> files;  // each of the spec's, with its SHA-256
  const OldTree* old_tree = nullptr;
  // Why it does not exist at its revision; nothing but `record.spec` is then set.
  std::string absent;
};

// Turns kernel spellings into something that a worker can load: finds builtins, checks out
// revisions, runs `build` commands and compiles sources. Each distinct spec is resolved once.
class Resolver {
 public:
  explicit Resolver(ResolveOptions options);
  ~Resolver();

  // `device` is what Device::describe said. Throws Error, in the compiler's words if it has any,
  // which at a revision is a BrokenRevision.
  const ResolvedKernel& resolve(const KernelSpec& spec, const Params& device);
  // For a kernel that has turned out to open a library built with AddressSanitizer. False if it has
  // the runtime already.
  bool preload_sanitizer(const ResolvedKernel& kernel);
  // Fetches what the old trees still lack from Git LFS. Returns whether there was any.
  bool fetch_large_files();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// As in KernelRecord; empty for a spelling that is no kernel's.
std::string_view language_of(const KernelSpec& spec);
inline bool needs_cuda(const KernelSpec& spec) { return language_of(spec) == "cuda"; }

// Completes the record with the kernel's `files`, and the sources that a worker named after loading
// it.
void add_loaded_sources(KernelRecord& record, const ResolvedKernel& kernel,
                        const std::vector<std::string>& files);

}  // namespace kg
