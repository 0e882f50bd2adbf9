// Hands out a Trial for each set of values that a case is checked on: the declared ones, new draws
// and probes.
#pragma once

#include <list>

#include "oracle/trial.hpp"

namespace kg {

class Transcript;

// The decoder's references for recent cases, the latest first. `tune` runs each case many times,
// and a real model's takes minutes.
using Transcripts = std::list<std::pair<std::string, std::shared_ptr<Transcript>>>;

// Values that are worth trying beside the declared ones.
struct ProbeTrial {
  std::string name;                               // completes "with ..."
  std::function<std::unique_ptr<Trial>()> start;  // null if it does not apply
  bool is_redrawn = false;                        // they are from the declared fills
  Params scalars;                                 // for the kernels' params
  bool is_generic = false;                        // they may be outside the op's domain
};

// What is true of one case, and which values to try. It knows nothing of devices or severity.
class Oracle {
 public:
  // From the setup of the declared values.
  Oracle(TrialSetup declared, Transcripts& transcripts);

  Trial& declared() const { return *passed_.front(); }
  // In the order in which to try them.
  std::vector<ProbeTrial> probes();
  // Before probes(): only new values from the fills are to be tried, since a smaller shape has the
  // rest.
  void leave_out_generic_probes() { has_generic_probes_ = false; }
  // Notes a generic probe that does not count.
  void drop(const ProbeTrial& probe) {
    setup_.sources.record->probes_dropped.push_back(probe.name);
  }
  // On the reference, from the calls so far.
  const Observations& remarks() const { return *setup_.sources.remarks; }
  // Other values from the declared fills, for each variation above 0; null if there are none.
  std::unique_ptr<Trial> redrawn(uint64_t variation, bool with_integers = false);
  // The same for calls that are not judged, so a custom op's integers are drawn too, and values
  // from a file are nudged.
  std::unique_ptr<Trial> redrawn_for_timing(uint64_t variation);
  std::unique_ptr<Trial> trial_on(Tensors inputs);

  // The declared values, and then any redrawn ones that the candidate has got right.
  std::span<const std::unique_ptr<Trial>> passed() const { return passed_; }
  void keep(std::unique_ptr<Trial> trial) { passed_.push_back(std::move(trial)); }

  // The probes that have counted.
  std::vector<ProbeTrial> tried;

  // Adds the digests and figures of the declared values to a result, and their tensors to the
  // saved case, if there is one.
  void record(CaseResult& figures) const;

 private:
  std::vector<ProbeTrial> custom_probes();
  std::vector<ProbeTrial> custom_sequence_probes();
  // Each gives stored inputs, or nothing if it would change none.
  using MakeInputs = std::function<std::optional<Tensors>()>;
  template <typename AnyProbe, typename... More>
  MakeInputs applying(const AnyProbe& probe, More... more) const;
  struct FormatProbe {
    std::string name;
    MakeInputs make_inputs;
    bool is_within_range;
  };
  std::vector<FormatProbe> format_probes() const;
  std::optional<Tensors> stored(const std::optional<Tensors>& logical) const;
  TrialSetup setup_for(Tensors inputs) const;
  std::unique_ptr<Trial> start(TrialSetup setup, const std::string& label);

  TrialSetup setup_;
  Transcripts& transcripts_;
  bool has_generic_probes_ = true;
  CaseResult digests_;  // of a decoder's inputs, which name its transcripts
  std::vector<std::unique_ptr<Trial>> passed_;
};

}  // namespace kg
