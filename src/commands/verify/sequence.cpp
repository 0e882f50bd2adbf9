#include <algorithm>

#include "base/error.hpp"
#include "commands/verify/steps.hpp"
#include "ops/decoder.hpp"
#include "run/sequence/decoder_script.hpp"
#include "run/sequence/outcome.hpp"
#include "run/tape.hpp"

namespace kg {
namespace {

// The examiners of the run, fed from the tape and not by kernels.
class Replayer {
 public:
  Replayer(const Case& one, const Problem& problem, const SavedCase& saved)
      : case_(one), problem_(problem), inputs_(saved.inputs), tape_(saved.steps) {}

  struct Run {
    std::unique_ptr<Examiner> examiner;
    std::optional<Diverged> diverged;

    bool is_right() const { return examiner && examiner->result() && !diverged; }
  };

  Run examine(const std::string& side, const KernelSpec& spec, bool has_witness) {
    Run run{examiner(has_witness)};
    try {
      for (const Step& step : steps_of(case_, spec)) {
        run.examiner->inputs_for(step);
        const std::optional<Tensors> outputs = tape_.next(side);
        if (!outputs) break;  // the call failed
        run.examiner->examine(step, checked(side, *outputs));
      }
      run.examiner->settle();
    } catch (const Diverged& diverged) {
      run.diverged = diverged;
    }
    return run;
  }

 private:
  Tensors checked(const std::string& track, const Tensors& outputs) const {
    return fitted(problem_, &TensorSpec::is_written, "step." + track, outputs);
  }

  Tensors required(const std::string& track) {
    if (auto frame = tape_.next(track)) return *frame;
    throw Error("it lacks the {} of a step", track);
  }

  std::unique_ptr<Examiner> examiner(bool has_witness) {
    if (is_decoder(*problem_.op)) {
      if (!transcript_) transcript_ = std::make_shared<Transcript>(problem_);
      return decoder_examiner(problem_, inputs_, [this] { return transcript_; });
    }
    StepSources sources;
    if (case_.reference) {
      sources.reference = [this](const Step&, const Tensors&, const Cut& cut) {
        return replayed(problem_, {{cut, required("reference")}})(cut);
      };
    }
    if (has_witness) {
      sources.witness = [this](const Step&, const Tensors&) {
        return checked("witness", required("witness"));
      };
    }
    return custom_examiner(case_, problem_, inputs_, case_.seed, std::move(sources));
  }

  const Case& case_;
  const Problem& problem_;
  const Tensors& inputs_;
  Tape tape_;
  std::shared_ptr<Transcript> transcript_;
};

}  // namespace

Judgement replay_sequence(const Case& one, const Problem& problem, const SavedCase& saved,
                          CaseResult& result) {
  Replayer replayer(one, problem, saved);
  Judgement judgement;
  std::vector<Finding>& findings = judgement.findings;
  Replayer::Run original;
  if (one.original) original = replayer.examine("original", *one.original, false);
  if (original.diverged) {
    Finding& finding = findings.emplace_back(original.diverged->finding);
    finding.kernel = "original";
    finding.severity = Severity::warning;
  }
  const Replayer::Run candidate = replayer.examine("candidate", one.candidate, original.is_right());
  SequenceRecord& record = result.sequence ? *result.sequence : result.sequence.emplace();
  record.steps = std::ssize(steps_of(one, one.candidate));
  if (candidate.diverged) {
    findings.push_back(candidate.diverged->finding);
    record.divergence = candidate.diverged->where;
  } else if (candidate.is_right()) {
    std::ranges::copy(candidate.examiner->warnings(), std::back_inserter(findings));
  }
  // The run compared the sides' bits as it went, and the figures' digest covers what it found.
  std::ranges::copy_if(result.findings, std::back_inserter(findings), [](const Finding& finding) {
    return finding.kind == FindingKind::not_bitwise && finding.stage.empty();
  });
  for (OutputRecord& output :
       record_outcome(problem, *candidate.examiner, original.examiner.get(), record))
    judgement.metrics[output.name] = std::move(output.metrics);
  return judgement;
}

}  // namespace kg
