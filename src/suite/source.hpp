// Holds a case as it was written, before its matrix is expanded and its arithmetic is worked out.
// Each value keeps its place in the file, for errors.
#pragma once

#include <set>

#include "json/node.hpp"
#include "suite/suite.hpp"

namespace kg {

// The file is well written but describes an invalid problem, as "expect": "error" allows.
class InvalidCase : public NodeError {
 public:
  using NodeError::NodeError;
};

// A param as it was given. One from the command line has no place.
struct Given {
  Value value;
  Node place;
};

using GivenParams = std::map<std::string, Given, std::less<>>;

struct ToleranceSource {
  bool exact = false;
  Node rtol;
  Node atol;
  Node relative_l2;
  Node ulp;

  bool is_set() const { return exact || rtol || atol || relative_l2 || ulp; }
};

// An entry of `tensors`. Its values may be arithmetic, so they are read anew for each case.
struct TensorSource {
  std::string name;
  Node place;
  bool from_defaults = false;  // and from nowhere else

  Node role, dtype, shape, strides, order, offset, fill, file, alias, sample_axis;
  Node constant, clobbered, probes, differentiable, axes, quantized;
  ToleranceSource tolerance;

  // Both are set by vary().
  std::optional<Restride> restride;       // instead of strides, order and offset
  std::optional<Shape> strides_made_for;  // the shape that literal strides were meant for
};

struct CaseFile {
  CaseFile(JsonText text, Path path, Path folder, bool is_for_running = true)
      : document(std::move(text), WrittenBy::person),
        path(std::move(path)),
        folder(std::move(folder)),
        is_for_running(is_for_running) {}

  JsonTree document;
  Path path;            // as the user named it
  Path folder;          // absolute
  bool is_for_running;  // if not, it is read without its tensor files and variables
  // Each header is read once, however many cases name the file.
  mutable std::map<std::tuple<Path, std::string, DType>, Layout> tensor_headers;
};

// In `kernel_params`, for Case::own_original.
constexpr const char* own_original_key = "own original";

// A case with its defaults and its variant merged in, before its matrix is expanded.
struct CaseSource {
  std::shared_ptr<const CaseFile> file;
  Node place;
  Case settings;  // whatever does not depend on params
  const Op* op = nullptr;

  GivenParams params;
  std::map<std::string, std::vector<Given>, std::less<>> matrix;
  Node exclude;
  Node sequence;
  std::optional<std::string> variant;
  std::shared_ptr<const std::set<std::string>> variant_labels;  // of all its siblings

  std::map<std::string, GivenParams, std::less<>> kernel_params;  // by the kernel's key
  std::map<std::string, std::vector<Value>, std::less<>> tune;
  std::string tune_by;
  bool held_out = false;
  std::map<std::string, Node> size_places;  // of the entries of `sizes`

  std::vector<TensorSource> tensors;
  ShowOutputs show_outputs;  // set by with_outputs()
  ToleranceSource tolerance;
  std::optional<Accumulate> accumulate;
  int64_t promote_every = 0;
  bool storage_intermediates = false;
  bool ignores_nan = false;
  bool backward = false;  // the mode is "forward_backward"

  // The params that the tensors' layouts name, and those that their fills name.
  std::set<std::string> size_params;
  std::set<std::string> number_params;
  bool varied = false;

  const TensorSource* tensor(std::string_view name) const;  // null when it has no entry
  const GivenParams& params_of_kernel(std::string_view key) const;
};

// Where "@REV" starts in a kernel's spelling; npos if it names no revision.
inline size_t start_of_revision(const std::string& text) { return text.find('@', text.find(':')); }

// `path`, if it is relative, from `folder`.
Path resolve_path(const Path& folder, const Path& path);

using Sources = std::vector<std::shared_ptr<CaseSource>>;

// Every case of the file, once for each variant. `budget` is how many more cases the run may hold.
Sources read_sources(const std::shared_ptr<const CaseFile>& file, size_t& budget);

}  // namespace kg
