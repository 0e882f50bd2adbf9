// A finding is one thing that is wrong with a kernel, or worth a warning, as a report states it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kg {

// scripts/reference copies these comments into the manual.
enum class FindingKind : uint8_t {
  // Values are outside the loose budget, or outside the case's `tolerance`.
  mismatch,
  // Values are outside the tight budget only. It warns unless they are clearly less precise than
  // the witness's.
  precision_loss,
  // There is a NaN or an infinity where the truth is finite.
  non_finite,
  // Some elements were never written, or are right only if they start as zeros.
  unwritten_output,
  // The kernel touched memory outside its tensors.
  out_of_bounds,
  // An input changed that is not `clobbered`, `inout` or an `alias`.
  input_modified,
  // Identical calls differed. If all are right it only warns, unless the case is `deterministic`.
  nondeterministic,
  // New values gave an earlier call's result.
  stale_result,
  // Work went on after the call had returned.
  untimed_work,
  // The kernel's process died.
  crash,
  // A call ran out of time.
  timeout,
  // The kernel passed its memory limit, or could not allocate.
  out_of_memory,
  // The kernel returned an error or raised an exception.
  kernel_error,
  // A case with `"expect": "error"` was accepted. As a warning, a `known_failure` did not happen.
  unexpected_success,
  // The case is `bitwise`, and the two sides differ.
  not_bitwise,
  // This warns that zeros or a constant would pass too.
  insensitive_case,
  // This warns that the original could not be used.
  original_unavailable,
  // This warns that both sides run the same code. Against a git revision, only `--fail-on` reports
  // it.
  same_kernel,
  // The candidate is slower than is tolerated.
  slower,
  // This warns that the reference could not be used.
  reference_unavailable,
  // This warns that the kernel is built for one `eps`, `scale` or the like. It fails if an earlier
  // revision honoured the param.
  ignored_param,
  // This warns that the kernel leaks, or leaves the rounding mode or a timer changed.
  leftover_state,
  // There is a number where a NaN in the inputs reaches the truth.
  swallowed_nan,
  // This warns that the reference does not keep to f64.
  narrow_reference,
  // Peak memory is beyond `--max-memory-growth`.
  memory_growth,
  // `--sanitize` found a race in CUDA shared memory.
  data_race,
  // A sanitizer saw a use after free, a signed overflow or the like.
  undefined_behaviour,
  // The timing could not be decided. It appears under `--fail-on`, or on a night after a slowdown.
  inconclusive,
  // The case could not be judged. It appears only under `--fail-on`.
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
