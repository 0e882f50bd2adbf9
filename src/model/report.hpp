// Defines a report in memory. Fields carry their JSON names; an empty one is left out of the file
// unless the schema requires it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/params.hpp"
#include "model/finding.hpp"
#include "model/metrics.hpp"
#include "stats/paired.hpp"
#include "tensor/layout.hpp"

namespace kg {

enum class CaseStatus : uint8_t { passed, failed, skipped };
enum class MemoryVerdict : uint8_t { less, same, more };
enum class RunStatus : uint8_t { passed, failed, incomplete };

struct InputRecord {
  std::string name;
  Layout layout;
  int64_t offset = 0;
  std::string sha256;
};

struct OutputRecord {
  std::string name;
  Layout layout;
  std::string candidate_sha256;
  std::string original_sha256;
  OutputMetrics metrics;
};

constexpr std::string_view unsupported_refusal = "unsupported";

// What one side did in a case, timed or not.
struct SideRecord {
  std::string kernel;  // a key of Report::kernels
  Params params;       // this side's own
  std::string ran_on;  // "host" or "triton_interpreter", if not simply on the case's device
  std::optional<double> compile_ms;
  std::optional<double> prepare_ms;
  std::optional<double> first_call_ms;
  std::optional<int64_t> peak_bytes;         // beyond the tensors
  std::optional<bool> peak_is_warm;          // it leaves out what the worker sets up once and keeps
  std::optional<int64_t> inherited_bytes;    // from earlier cases; alone, it might need these too
  std::map<std::string, std::string> notes;  // the text a kernel gave, which should be JSON
  std::vector<std::string> unread_params;    // of its own
  std::string refusal;  // its words in a case that expects an error, or `unsupported_refusal`

  bool is_unsupported() const { return refusal == unsupported_refusal; }
};

struct SideTiming {
  double median_ms = 0;
  double q1_ms = 0;
  double q3_ms = 0;
  int64_t peak_bytes = 0;
  std::optional<double> compile_ms;
  std::optional<double> prepare_ms;
  std::optional<double> first_call_ms;
  std::optional<double> gflops;  // absent when the op has no count
  double gbytes_per_second = 0;
};

// Time a call, for one pair of samples.
struct TimingSample {
  bool original_first = false;
  std::optional<double> original_ms;  // absent when the candidate is timed alone
  double candidate_ms = 0;
  std::optional<int64_t> placement;  // from 0; released reports do not say
};

struct TimingRound {
  std::vector<TimingSample> samples;
  std::optional<double> speedup;
  std::optional<Interval> speedup_interval;
};

struct PhaseSide {
  double median_ms = 0;
  double q1_ms = 0;
  double q3_ms = 0;
  std::optional<double> tokens_per_second;
};

constexpr std::string_view forward_phase = "forward";
constexpr std::string_view backward_phase = "backward";
constexpr std::string_view total_phase = "total";

// One stage of a sequence, one of the two passes, or "total", over the case's own pairs.
struct PhaseTiming {
  std::string name;
  std::optional<int64_t> tokens;  // the positions that a stage covers
  std::optional<TimingVerdict> verdict;
  TimingRound round;
  std::vector<TimingRound> earlier_rounds;
  PhaseSide candidate;
  std::optional<PhaseSide> original;
  std::optional<double> max_slowdown;  // its own, where a slowdown is accepted
};

struct Timing {
  std::optional<TimingVerdict> verdict;  // absent when the candidate is timed alone
  std::string reason;                    // why it is inconclusive
  std::optional<double> budget_needed_s;
  TimingRound round;                        // its fields sit directly in "timing"
  std::vector<TimingRound> earlier_rounds;  // only in released reports, which timed slowdowns again
  int64_t inner = 1;
  double alpha = 0;
  double max_slowdown = 0;
  std::string clock;
  std::string clock_reason;  // why it is "wall", where another was due
  std::string cache;
  std::string values;             // "new" for each pair, or "repeated"; released reports do not say
  int64_t discarded_samples = 0;  // taken while the device was throttled
  SideTiming candidate;
  std::optional<SideTiming> original;
  std::vector<PhaseTiming> phases;
  std::string passes_not_timed;  // why forward and backward are no phases

  double tolerated(const PhaseTiming& phase) const {
    return phase.max_slowdown.value_or(max_slowdown);
  }
  double tolerated(const Timing& /*whole*/) const { return max_slowdown; }
};

// In percent, by phase. A case without phases has only the total.
using Slowdowns = std::map<std::string, double>;

// Where a sequence first went wrong.
struct Divergence {
  int64_t step = 0;
  std::string stage;
  int64_t position = 0;
  std::optional<int64_t> layer;
  std::string output;  // empty when the call itself failed
};

struct SequenceRecord {
  int64_t steps = 0;  // the candidate's
  int64_t steps_checked = 0;
  std::optional<Divergence> divergence;
  // The rest is the decoder's.
  std::vector<int64_t> tokens;
  std::vector<int64_t> near_ties;  // steps at which a token other than the reference's was right
  std::string prompt_sha256;
  std::map<std::string, std::string> checkpoint_sha256;  // by file name
};

constexpr std::string_view no_reference_reason =
    "there is no reference, and only a PyTorch original can serve as one";

// What judged a case's values.
struct OracleRecord {
  std::string kind;      // "formula", "traced", "black_box" or "original"
  std::string source;    // for the middle two, the kernel that gave the truth, by its role
  std::string fallback;  // why no better oracle could be had
  std::vector<std::string> sampled;         // what was done on less than the declared tensors
  std::vector<std::string> probes_dropped;  // outside the op's domain, or failed by the witness
};

// Where --save put a case's tensors.
struct SavedRecord {
  std::string folder;  // as it was given
  std::string file;
  std::string sha256;
};

// The commits between which a fault came. There is no `first_bad` while there is no fault.
struct CommitRange {
  std::string last_good;
  std::string first_bad;
};

enum class BaselineMove : uint8_t { started, case_changed, reset, faster, accepted, was_wrong };

// What one night hands on to the next about a case.
struct Baseline {
  std::string revision;  // the commit that it was compared with
  std::string next;      // the one for the next night; empty until a night has passed
  std::optional<BaselineMove> moved;
  std::string problem_sha256;  // of the case that `next` goes with
  CommitRange values;
  CommitRange cost;  // time and memory
  // With the id, these two say whose it is: the case file from the top of the work tree, and what
  // the command line has changed in the case.
  std::string file;
  std::string overrides;
  std::string candidate;  // as it was spelt, to know the case again if it is renamed
};

struct CaseResult {
  std::string id;
  std::string name;
  Params matrix_point;
  std::string op;
  Params params;
  uint64_t seed = 0;
  std::string device;
  std::string definition;   // a case file of this case alone; a JSON object in the report
  std::string case_sha256;  // of the definition and the tensor files that it names
  CaseStatus status = CaseStatus::passed;
  std::string skip_reason;
  std::vector<Finding> findings;
  std::vector<InputRecord> inputs;
  std::vector<OutputRecord> outputs;
  std::optional<OracleRecord> oracle;
  std::vector<std::string> probes;  // those that ran
  std::vector<std::string> waived;  // why checks were left out, in spite of which it may pass
  int64_t neighbours_explored = 0;
  SideRecord candidate;  // under "sides" in the file
  std::optional<SideRecord> original;
  std::optional<SequenceRecord> sequence;
  std::optional<bool> unchanged;  // both sides run the same code with the same params
  std::optional<Timing> timing;
  std::optional<MemoryVerdict> memory_verdict;  // under --max-memory-growth
  double wall_ms = 0;                           // the whole case
  double kernel_ms = 0;                         // the part of validation spent inside kernels
  std::string repro;
  std::optional<SavedRecord> saved;
  std::string figures_sha256;
  std::string file;            // the case file, as it was named
  std::string problem_sha256;  // of the work alone: no kernel, seed or tolerance
  Slowdowns accepted;
  std::optional<Baseline> baseline;
  std::string bisect;  // a command that finds the commit to blame

  SideRecord& record_of(Side side) {
    return side == Side::candidate ? candidate : original.value();
  }
};

// In KernelRecord::loaded, for a file that was looked for and not found, and for one that may have
// changed while it was in use. No file matches the second, so its results are never resumed.
constexpr std::string_view absent_fingerprint = "absent";
constexpr std::string_view unknown_fingerprint = "unknown";

// A file that has been seen with two fingerprints is unknown.
inline void add_fingerprint(std::map<std::string, std::string>& loaded, const std::string& name,
                            const std::string& fingerprint) {
  std::string& recorded = loaded.try_emplace(name, fingerprint).first->second;
  if (recorded != fingerprint) recorded = unknown_fingerprint;
}

struct KernelRecord {
  std::string spec;      // as written
  std::string language;  // "builtin", "library", "c", "c++", "cuda", "python"
  std::string sha256;    // of the code that was loaded
  std::string compiler;
  std::vector<std::string> flags;
  std::string revision;                        // the commit, for "@REV"
  std::map<std::string, std::string> sources;  // file -> sha256
  std::map<std::string, std::string> loaded;   // what its workers held -> a digest or build id
  std::map<std::string, std::string> env;      // name -> a digest of its value
};

struct Shard {
  int index = 1;
  int count = 1;
  // Of the cases of all the shards together.
  std::string suite_sha256;
  std::optional<int64_t> suite_size;
};

// How the cases differ from those of the revision that --base names.
struct BaseRecord {
  std::string revision;  // as it was given
  std::vector<std::string> new_cases;
  std::vector<std::string> removed_cases;
  std::vector<std::string> notes;  // of case files that were renamed, or could not be read
};

// A run of `sweep --history`.
struct Night {
  int64_t number = 1;  // above all that the folder held, so that order needs no clock
  std::string revision;
  std::vector<std::string> notes;
};

struct TunedSetting {
  Params params;
  std::vector<std::string> cases;  // the ids of its results
  std::optional<double> score;     // by the criterion; absent unless it was timed
  std::string rejected;            // a finding's kind, "unsupported" or "not judged"
};

struct Tuning {
  std::string criterion;
  std::string rule;  // the criterion in words
  std::vector<TunedSetting> settings;
  std::optional<Params> choice;
  std::vector<std::string> held_out;  // the ids of the cases that the choice then ran
  bool confirmed = false;             // there are some, all passed, and none may be slower
};

// Raise it with any change to the error budgets, the sampled rows or the scores.
constexpr int64_t current_method_version = 3;

struct Report {
  std::optional<int64_t> method_version;  // of the method that scored it
  std::string created_at;                 // 2026-01-31T02:00:00Z
  std::string command;                    // "gate", "sweep"
  RunStatus status = RunStatus::passed;
  std::vector<std::string> incomplete_reasons;
  Params environment;  // flat: "cpu", "cores", "os", "compiler", "git_revision", ...
  Params policy;       // flat: "max_slowdown", "timing_includes", "scope", ...
  std::map<std::string, KernelRecord> kernels;
  std::map<std::string, std::string> case_files;  // file -> sha256
  std::optional<Shard> shard;
  std::string manifest_sha256;
  std::vector<CaseResult> cases;
  std::map<std::string, std::string> tensor_files;  // file -> sha256
  std::optional<Tuning> tuning;
  std::optional<BaseRecord> base;
  std::optional<Night> night;
};

}  // namespace kg
