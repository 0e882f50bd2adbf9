// Loads case files into Cases, makes variations of a case, and writes one back as a file. Other
// folders mostly need only this header.
#pragma once

#include <functional>
#include <span>

#include "model/case.hpp"

namespace kg {

// A case file at another revision.
struct FormerFile {
  Path path;  // where it would lie in the work tree
  std::string text;
};

// What the command line changes in every case.
struct SuiteOptions {
  std::vector<std::string> only;                       // globs on ids; any may match
  std::function<bool(const std::string& id)> selects;  // if set, in place of `only`
  std::vector<std::string> set;                        // NAME=VALUE
  std::optional<uint64_t> seed;
  std::optional<bool> ignores_nan;
  std::optional<std::string> candidate;  // relative to the working folder
  std::optional<std::string> original;
  std::optional<std::string> base;  // each original becomes the candidate of that revision
  // With `base`: what a case file was then, or else the files that it may have been.
  std::function<std::vector<FormerFile>(const Path&, const std::string& revision)> former_files;
  bool needs_kernels = true;  // false lets a case lack a candidate, for `list`
};

struct Suite {
  std::vector<Case> cases;  // the selected ones of all files, in order
  // With `base`, the selected ids that only one of the two revisions has.
  std::vector<std::string> new_ids;
  std::vector<std::string> removed_ids;
  std::vector<std::string> base_notes;
};

// Throws Error naming the file, the place and the cause.
Suite load_suite(std::span<const Path> files, const SuiteOptions& options);

// A change to one tensor's storage.
struct Restride {
  Shape strides;
  int64_t offset = 0;
  std::optional<Shape> shape;  // where the op allows another
};

// The case with other params, its arithmetic and derived defaults worked out again, and then with
// the named tensors stored otherwise. Literal strides that no longer fit a changed shape keep their
// axis order and their broadcast axes. Throws Error when the result is not a valid case.
Case vary(const Case& original, const Params& params,
          const std::map<std::string, Restride>& restrides = {});

// Gives the outputs of a case that lacks them. It throws Error.
using ShowOutputs = std::function<std::vector<TensorSpec>(const Case&)>;
// Such a case, complete. Whatever vary() makes of that is completed too.
Case with_outputs(const Case& one, ShowOutputs show);

// The params that shape a tensor.
std::vector<std::string> size_params(const Case& one);

// Whether an original, and no reference, says what its values must be.
bool is_judged_by_original(const Case& one);

// The case as it is without --base, if it then has an original that judges its values.
std::optional<Case> with_own_original(const Case& one);

// Of the work that a case poses: its op, the params that it gives and its tensors' layouts.
std::string problem_digest(const Case& one);

// A variable is written as {"digest": ...}, and then read from the environment, or with its value.
enum class EnvValues : uint8_t { hidden, shown };

// A case file that holds this case alone, with paths relative to `folder`, or absolute when that
// is empty. It reads back as an equal case.
std::string to_case_file(const Case& single, const Path& folder = {},
                         EnvValues env = EnvValues::hidden);

// Reads what to_case_file wrote, without opening any tensor file or kernel.
Case parse_single_case(std::string_view text, const Path& folder);

}  // namespace kg
