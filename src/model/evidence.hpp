// Defines what checking and timing record about a case. None of it has a severity until
// judge/policy.hpp gives it one.
#pragma once

#include <set>

#include "model/report.hpp"
#include "model/step.hpp"

namespace kg {

struct Scene;

// What the policy needs to know beyond an observation's kind.
enum class Circumstance : uint8_t {
  none,
  within_budget,      // a repeat differs from the first run, but is right
  one_seed_only,      // other seeds do not show it
  original_is_wrong,  // on the declared values, or on a probe that nothing else can judge
  unsupported,        // the kernel said so
  too_costly,         // it ran out of time or memory
  accident,           // its error is a slip in its code, and no refusal
  not_called,         // a case that must be refused has no tensors to call it with
  interpreted,        // a side has run in Triton's interpreter, so it is not timed
  unwitnessed,        // no other kernel is known to get these values right
  approximate,        // on a generic probe, of a kernel that needs its tolerance
  doubtful,           // the sanitizer itself only warns
  original_honours,   // the param that the candidate ignores
};

// For `precision_loss`: errors over the tight budget.
struct Scores {
  double candidate = 0;
  std::optional<double> witness;  // of a right kernel on the same values
  size_t rows = 0;                // behind both
  bool witness_is_original = false;
  bool is_biased = false;  // the bias is the largest part of the candidate's
  double margin = 1.5;     // it is clearly worse beyond this many times the witness's
};

// Something that was seen, or a check that could not be made, which has the kind `skipped`,
// `original_unavailable` or `reference_unavailable`. Only the policy says how much it matters.
struct Observation {
  FindingKind kind = FindingKind::mismatch;
  std::string message;
  std::string output;
  Side side = Side::candidate;
  std::string stage;  // as in Finding
  Circumstance circumstance = Circumstance::none;
  bool original_too = false;   // it has the same kind of fault on the same values
  int64_t wrong_elements = 0;  // among those checked, where they have been counted
  std::optional<Scores> scores;
  std::optional<Divergence> where;
  int64_t step_end = 0;  // with `where`: the position that follows its step
  std::optional<ErrorMap> map;
  bool map_is_tight = false;  // its errors are over the tight budget
  std::string case_file;
  std::vector<std::string> right_outputs;  // of the same call
  std::string probe;                       // these three as in Finding
  std::string neighbour;
  std::string saved;
  std::shared_ptr<const Scene> scene;  // of its call; null unless the run keeps any
};

using Observations = std::vector<Observation>;

// In a sequence, its message then starts with the place.
Observation at_step(const Step& step, Observation seen, std::optional<int64_t> position = {},
                    std::optional<int64_t> layer = {});
// For an original that could not be compared with, or timed, because of this fault.
Observation lost_original(const Observation& fault);
// Sets `original_too` from the original's faults on the same values.
void mark_shared(Observations& ours, std::span<const Observation> theirs);
Observations of_side(Side side, Observations seen);
bool has_kind(std::span<const Observation> seen, FindingKind kind);

// What a case has left in a worker that later cases use.
struct Leftover {
  enum class Kind : uint8_t { threads, descriptors, memory };

  Kind kind = Kind::threads;
  std::string what;  // "2 threads running"
  std::string case_id;
  std::string kernel;
};

// A side's worker, before and after one case.
struct WorkerHistory {
  bool is_reused = false;
  bool has_run_kernel = false;  // in an earlier case
  std::vector<Leftover> inherited;
  std::vector<Leftover> left;
};

// All that checking and timing have found out about one case.
struct Evidence {
  CaseResult figures;  // with no findings and no status yet
  Observations seen;
  bool original_runs = false;  // on the declared values
  bool original_is_right = false;
  std::map<Side, WorkerHistory> workers;
  // Digests of what the candidate gave on other values, by which a stale result is known.
  std::set<std::string> earlier_results;
  std::shared_ptr<const Scene> declared_scene;
  std::shared_ptr<const Scene> named_scene;  // of --probe or --neighbour

  // `lead` goes before each message.
  void add(Observations more, const std::string& stage = "", const std::string& lead = "");
};

}  // namespace kg
