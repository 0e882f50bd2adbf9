#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kg {

enum class FindingKind : uint8_t {
  mismatch,
  precision_loss,
  non_finite,
  unwritten_output,
  out_of_bounds,
  input_modified,
  nondeterministic,
  stale_result,
  untimed_work,
  crash,
  timeout,
  out_of_memory,
  kernel_error,
  unexpected_success,
  not_bitwise,
  insensitive_case,
  original_unavailable,
  same_kernel,
  slower,
  reference_unavailable,
  ignored_param,
  leftover_state,
  swallowed_nan,
  narrow_reference,
  memory_growth,
  data_race,
  undefined_behaviour,
  // These two appear only under --fail-on, and the first on a night after a slowdown.
  inconclusive,
  skipped,
};

inline bool is_exhaustion(FindingKind kind) {
  return kind == FindingKind::timeout || kind == FindingKind::out_of_memory;
}

// What a right kernel can be faulted for.
inline bool is_cost(FindingKind kind) {
  return kind == FindingKind::slower || kind == FindingKind::memory_growth;
}

std::string_view name_of(FindingKind kind);
std::optional<FindingKind> parse_finding_kind(std::string_view name);
std::span<const std::string> finding_kind_names();

enum class Side : uint8_t { candidate, original };

inline std::string name_of(Side side) { return side == Side::candidate ? "candidate" : "original"; }

enum class Severity : uint8_t { warning, failure };

// Where an output is wrong, on a coarse grid: its last axis across, all the others down.
struct ErrorMap {
  int64_t rows = 0;  // of the output, not of the grid
  int64_t columns = 0;
  // One string a grid row, one character a cell: '.' right, '?' not checked against the
  // reference, '1' to '9' for up to that many ninths of its elements wrong.
  std::vector<std::string> cells;
  std::string down;  // the names of those axes
  std::string across;
  // The rest is empty unless errors were measured. An error over its limit falls into a bin, of
  // which there are four to a power of ten. The first ends at 0.01 and the last has no end.
  std::string limit;  // "the error budget"; empty if the result must be exact
  // Like `cells`, with the bin of each one's largest error: 'a' to 'z' and then 'A' on, or '?'.
  std::vector<std::string> shades;
  // How many of the sampled elements, and of all wrong ones, are in each bin.
  std::vector<int64_t> candidate_errors;
  std::vector<int64_t> original_errors;
};

struct Finding {
  FindingKind kind = FindingKind::mismatch;
  Severity severity = Severity::failure;
  std::string message;               // may run over several lines
  std::string kernel = "candidate";  // or "original"
  std::string output;                // the tensor concerned, if one is
  // Empty for the first call on the declared values; else "repeat", "probe", "explore",
  // "sanitize" or "timing".
  std::string stage;
  std::string case_file;  // from --explore: the shrunk case
  std::optional<ErrorMap> map;
  std::string probe;      // as --probe takes it
  std::string neighbour;  // as --neighbour takes it
  std::string saved;      // from --save: the file with the tensors of the failing call
};

bool any_failure(std::span<const Finding> findings);
bool has_finding(std::span<const Finding> findings, FindingKind kind);

}  // namespace kg
