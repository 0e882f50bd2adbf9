// Defines a Case: a Problem, the kernels to run on it, and how they are to be checked and timed.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/finding.hpp"
#include "model/problem.hpp"

namespace kg {

struct KernelSpec {
  std::string text;  // as written: "flash.cpp:attention@main"
  Path folder;       // absolute; what relative paths in it start from
  Params params;     // laid over the case's, for this side alone
  std::map<std::string, std::string> env;
  std::vector<std::string> flags;
  std::vector<Path> path;   // absolute
  std::vector<Path> files;  // absolute; what it reads at run time
  std::string build;
  std::string framework;  // a Python kernel's array library, or empty
  std::string adapter;    // a Python function that makes the kernel of it; its file is absolute

  bool operator==(const KernelSpec&) const = default;
};

// Params change the call, not what is built or loaded.
inline KernelSpec without_params(KernelSpec spec) {
  spec.params.clear();
  return spec;
}

// "cpu", "cuda" or "cuda:N", however it was capitalised. Throws Error.
std::string parse_device(const std::string& text);

enum class ClockKind : uint8_t { wall, device, graph };
enum class CacheState : uint8_t { warm, cold };

struct TimingSpec {
  bool enabled = true;
  std::optional<double> max_slowdown;  // percent
  std::optional<ClockKind> clock;
  std::optional<CacheState> cache;
};

struct KnownFailure {
  FindingKind kind = FindingKind::mismatch;
  std::string reason;

  bool operator==(const KnownFailure&) const = default;
};

// The values of a size that a kernel is meant to take.
struct SizeRule {
  int64_t least = 0;
  int64_t multiple_of = 1;

  // The first of them from `size` on.
  int64_t raised(int64_t size) const {
    return (std::max(size, least) + multiple_of - 1) / multiple_of * multiple_of;
  }
};

struct CaseSource;  // the case as written, with its arithmetic not yet worked out

struct Case;

// What `sweep --history` adds to a case, whose original is then its candidate at `baseline`.
struct NightPlan {
  std::string baseline;
  bool was_slower = false;  // on an earlier night, and not since mended
  const Case* as_written = nullptr;
};

// One expanded case, ready to run.
struct Case {
  std::string id;
  std::string name;
  Params matrix_point;  // the values in the id, "variant" among them
  Path file;            // as the user named it
  uint64_t seed = 0;
  // The --set values that it took. A repro line needs these, and may be refused with others.
  std::vector<std::string> overrides;
  Problem problem;

  KernelSpec candidate;
  std::optional<KernelSpec> original;
  std::optional<KernelSpec> reference;
  std::optional<KernelSpec> generate;
  std::optional<KernelSpec> canonicalize;

  std::string device;  // empty when its kernels decide
  TimingSpec timing;
  bool expect_error = false;
  // With `expect_error`, why not even its tensors can be built; they are then absent.
  std::string unbuildable;
  bool lacks_outputs = false;  // until its reference has shown them
  std::string skip;            // why it is not to be run
  std::optional<KnownFailure> known_failure;
  bool bitwise = false;
  bool deterministic = false;
  bool probes = true;
  std::map<std::string, SizeRule> sizes;  // by param
  std::optional<NightPlan> night;
  std::optional<KernelSpec> own_original;  // the one that --base has replaced

  std::shared_ptr<const CaseSource> source;

  SizeRule rule_for(const std::string& size) const {
    return sizes.contains(size) ? sizes.at(size) : SizeRule();
  }
  const KernelSpec& kernel_of(Side side) const {
    return side == Side::candidate ? candidate : original.value();
  }
};

// Calls visit(key, spec) for each kernel of a case, which may be const.
template <typename AnyCase, typename Visit>
void for_each_kernel(AnyCase& one, Visit visit) {
  if (one.original) visit("original", *one.original);
  if (!one.candidate.text.empty()) visit("candidate", one.candidate);
  if (one.reference) visit("reference", *one.reference);
  if (one.generate) visit("generate", *one.generate);
  if (one.canonicalize) visit("canonicalize", *one.canonicalize);
}

}  // namespace kg
