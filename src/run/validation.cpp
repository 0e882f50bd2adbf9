#include "run/validation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "ops/gradients.hpp"
#include "ops/probe.hpp"
#include "oracle/inputs.hpp"
#include "run/assistants.hpp"
#include "run/diagnosis.hpp"

namespace kg {
namespace {

void demote(std::vector<Finding>& findings) {
  for (Finding& finding : findings) finding.severity = Severity::warning;
}

class Validator {
 public:
  Validator(const CaseContext& context, Validation& result)
      : context_(context), case_(context.definition), result_(result) {}

  void run() {
    Trial& declared = start();
    if (case_.expect_error) return expect_refusal(declared);
    call_original(declared);
    if (check_declared(declared) && case_.probes) check_probes(declared);
  }

  void finish() {
    if (candidate_) {
      if (auto fault = candidate_->release()) result_.findings.push_back(std::move(*fault));
      result_.candidate = summarize(*candidate_, case_.candidate);
    }
    if (original_) {
      if (auto fault = original_->release()) warn_of_original({std::move(*fault)});
      result_.original = summarize(*original_, case_.original.value());
    }
  }

 private:
  SideSummary summarize(const Side& side, const KernelSpec& spec) {
    result_.kernel_seconds += side.total_seconds();
    SideSummary summary{&side.kernel(), case_.problem.params.with(spec.params), side.record(),
                        side.used_threads()};
    summary.record.params = spec.params;
    summary.record.refusal = refusals_[side.kernel().role];
    return summary;
  }

  Trial& start() {
    Kernels& kernels = context_.kernels;
    Problem problem = case_.problem;
    Tensors inputs = declared_inputs(problem, case_.seed);
    if (case_.generate) generate_inputs(kernels, case_, context_.device, problem, inputs);
    if (!case_.expect_error) problem.op->check_values(problem, inputs);
    const auto open = [&](std::optional<Side>& side, const Kernel& kernel, const KernelSpec& spec) {
      side.emplace(kernels, kernel, problem.tensors, problem.params.with(spec.params));
    };
    open(candidate_, kernels.get("candidate", case_.candidate, context_.device), case_.candidate);
    if (has_stream_clock()) candidate_->watch_streams();
    if (case_.original) {
      const Kernel& kernel = kernels.get("original", *case_.original, context_.device);
      if (kernel.absent.empty()) open(original_, kernel, *case_.original);
      if (!kernel.absent.empty()) original_is_unavailable(kernel.absent);
    } else if (case_.bitwise) {
      original_is_unavailable(R"(the case names none, so "bitwise" has nothing to compare with)");
    }
    return result_.trials.emplace_back(context_, std::move(problem), std::move(inputs));
  }

  void add(std::vector<Finding> findings, const std::string& stage = "",
           const std::string& lead = "") {
    for (Finding& finding : findings) {
      finding.stage = stage;
      finding.message.insert(0, lead);
      result_.findings.push_back(std::move(finding));
    }
  }

  void warn_of_original(std::vector<Finding> findings) {
    demote(findings);
    for (Finding& finding : findings) finding.kernel = "original";
    add(std::move(findings));
  }

  void original_is_unavailable(const std::string& why) {
    warn_of_original({{.kind = FindingKind::original_unavailable, .message = why}});
  }

  void expect_refusal(const Trial& trial) {
    const auto attempt = [&](Side& side) {
      CallResult call = side.call(trial.inputs());
      if (call.returned) {
        call.faults.push_back({.kind = FindingKind::unexpected_success,
                               .message = "accepted a case that it must refuse"});
      } else if (call.faults.front().kind == FindingKind::kernel_error) {
        refusals_[side.kernel().role] = call.faults.front().message;
        call.faults.erase(call.faults.begin());
      }
      return call.faults;
    };
    if (original_) warn_of_original(attempt(*original_));
    add(attempt(*candidate_));
  }

  void call_original(Trial& declared) {
    if (!original_) return;
    CallResult call = declared.call(*original_);
    if (call.returned) {
      declared.original = clone_all(call.outputs);
      warn_of_original(std::move(call.faults));
    } else {
      const Finding& fault = call.faults.front();
      original_is_unavailable(fmt::format("{}: {}", name_of(fault.kind), fault.message));
    }
  }

  Judgement judge_declared(Trial& declared) {
    try {
      return declared.judge(declared.candidate.value(), Effort::thorough);
    } catch (const AssistantFailed& failure) {
      if (!failure.too_costly || !declared.original) throw;
      declared.drop_reference();
      reference_dropped_ = true;
      add({{.kind = FindingKind::reference_unavailable,
            .severity = Severity::warning,
            .message = fmt::format("compared with the original alone, since {}", failure.what())}});
      return declared.judge(*declared.candidate, Effort::thorough);
    }
  }

  // Whether nothing has failed.
  bool check_declared(Trial& declared) {
    const CallResult call = declared.call(*candidate_);
    result_.unsupported = call.unsupported;
    if (call.unsupported && !declared.original) {
      result_.skip_reason = "the candidate " + call.faults.front().message;
      return false;
    }
    add(call.faults);
    result_.original_is_right = declared.original.has_value();  // until the judge says otherwise
    if (!call.returned) return false;
    declared.candidate = clone_all(call.outputs);
    if (!declared.can_judge()) {
      result_.skip_reason = "there is neither a reference nor an original to compare with";
      return false;
    }
    Judgement judgement = judge_declared(declared);
    result_.metrics = std::move(judgement.metrics);
    result_.original_is_right = declared.original && !judgement.original_is_wrong;
    std::vector<Finding> ours = findings_on("candidate", judgement.findings);
    if (call.is_clean() && any_failure(ours)) diagnose(declared, *candidate_, call, nullptr, ours);
    add(std::move(ours));
    add(findings_on("original", std::move(judgement.findings)));
    add(declared.insensitivity());
    add(check_bitwise(declared));
    if (!any_failure(result_.findings)) add(check_repeats(declared), "repeat");
    if (!any_failure(result_.findings)) add(check_stream_order(declared), "repeat");
    return !any_failure(result_.findings);
  }

  bool has_stream_clock() const {
    return context_.device != "cpu" && case_.timing.clock != ClockKind::wall;
  }

  // Work that starts before the call's stream does is off the clock, wherever it writes.
  std::vector<Finding> check_stream_order(Trial& trial) {
    if (!has_stream_clock()) return {};
    const CallResult call = trial.call(*candidate_, {.late_inputs = true});
    if (!call.is_clean()) return call.faults;
    if (all_same_bits(call.outputs, trial.candidate.value())) return {};
    std::vector<Finding> wrong = trial.judge_repeat(call.outputs);
    for (Finding& finding : wrong) {
      finding.kind = FindingKind::untimed_work;
      finding.message.insert(0,
                             "wrong when its inputs become valid only in stream order, so it "
                             "reads them on a stream that does not wait for the call's\n");
    }
    return wrong;
  }

  std::vector<Finding> check_bitwise(const Trial& trial) const {
    if (!case_.bitwise || !trial.original || all_same_bits(*trial.candidate, *trial.original))
      return {};
    return {{.kind = FindingKind::not_bitwise,
             .message = "it is not the original bit for bit: " +
                        describe_difference(trial.problem(), *trial.candidate, *trial.original)}};
  }

  // A race shows only now and then, so a kernel with threads gets more repeats while they are
  // cheap.
  int repeat_count() const {
    const bool concurrent = candidate_->used_threads() || context_.device != "cpu";
    const bool cheap = candidate_->total_seconds() < 0.05;
    if (!case_.probes && !case_.deterministic) return 1;
    return (concurrent || case_.deterministic) && cheap ? 16 : 2;
  }

  std::vector<Finding> check_repeats(Trial& trial) {
    constexpr std::array<Surroundings, 3> surroundings{{{finite_poison, 0x3C}, {0, 0x01}, {}}};
    std::vector<Finding> warning;
    for (int repeat = 0, count = repeat_count(); repeat < count; ++repeat) {
      const Surroundings& now = surroundings[repeat % surroundings.size()];
      const CallResult call = trial.call(*candidate_, now);
      if (!call.is_clean()) return call.faults;
      const Tensors& first = trial.candidate.value();
      if (all_same_bits(call.outputs, first)) continue;
      if (auto unwritten = unwritten_elements(trial.problem(), first, Surroundings().poison,
                                              call.outputs, now.poison)) {
        return {std::move(*unwritten)};
      }
      const Tensors outputs = clone_all(call.outputs);
      std::vector<Finding> wrong = trial.judge_repeat(outputs);
      if (wrong.empty()) {
        warning = {nondeterminism(case_, trial, outputs)};
      } else if (blame_late_work(trial.problem(), *candidate_, call, outputs, now.poison, wrong)) {
        return wrong;
      } else {
        return explain_wrong_repeat(trial, outputs, now, std::move(wrong));
      }
    }
    return warning;
  }

  static std::vector<Finding> explain_wrong_repeat(const Trial& trial, const Tensors& outputs,
                                                   Surroundings now, std::vector<Finding> wrong) {
    const bool skipped = now.poison != 0 && holds_poison(trial.problem(), outputs, now.poison);
    for (Finding& finding : wrong) {
      finding.kind = skipped ? FindingKind::unwritten_output : FindingKind::nondeterministic;
      finding.message.insert(0,
                             "right on the first call but wrong on a repeat, with other bytes in "
                             "its outputs and workspace\n");
    }
    return wrong;
  }

  void check_probes(Trial& declared) {
    const Problem& problem = declared.problem();
    previous_ = declared.candidate;
    if (auto redrawn = redrawn_inputs(problem, declared.inputs(), case_.seed)) {
      Trial& trial = result_.trials.emplace_back(context_, problem, std::move(*redrawn));
      if (!check_probe("new values at the same addresses", trial)) result_.trials.pop_back();
    }
    for (const Probe& probe : probes_of(problem, declared.inputs())) {
      if (any_failure(result_.findings)) return;
      if (auto inputs = apply(probe, problem, declared.inputs(), case_.seed)) {
        Trial trial(context_, problem, std::move(*inputs));
        trial.probe_of(declared);
        check_probe(probe.name, trial);
      }
    }
    if (!any_failure(result_.findings)) check_other_scalars(declared);
  }

  // Params belong to a case, so prepare may read them and runs again. A kernel's own cache does
  // not.
  void check_other_scalars(const Trial& declared) {
    Problem problem = declared.problem();
    const Params scalars = problem.op->other_scalars(problem);
    const auto is_set_by_a_side = [&](const auto& scalar) {
      return case_.candidate.params.contains(scalar.first) ||
             (case_.original && case_.original->params.contains(scalar.first));
    };
    if (scalars.empty() || std::ranges::any_of(scalars, is_set_by_a_side)) return;
    problem.params = problem.params.with(scalars);
    candidate_->set_params(candidate_->params().with(scalars));
    if (original_) original_->set_params(original_->params().with(scalars));
    std::string name = "the same shapes but";
    for (const auto& [key, value] : scalars) name += fmt::format(" {}={}", key, to_string(value));
    previous_ = declared.candidate;
    Trial trial(context_, std::move(problem), declared.inputs());
    trial.probe_of(declared);
    if (check_probe(name, trial, true) || result_.findings.empty()) return;
    if (Finding& last = result_.findings.back(); last.kind == FindingKind::stale_result) {
      last.message +=
          "\nit must read these params anew, in prepare or on each call; if it is built "
          R"(for fixed values, set "probes": false)";
    }
  }

  // Whether the candidate got it right.
  bool check_probe(const std::string& name, Trial& trial, bool may_refuse = false) {
    result_.probes.push_back(name);
    if (reference_dropped_) trial.drop_reference();
    const CallResult call = trial.call(*candidate_);
    if (call.unsupported ||
        (may_refuse && !call.returned && call.faults.front().kind == FindingKind::kernel_error))
      return false;
    if (call.returned) trial.candidate = clone_all(call.outputs);
    const bool has_original = result_.trials.front().original.has_value();
    // The original is called only where it can change the verdict.
    const bool alone = !has_original || (!trial.needs_original() && !case_.bitwise);
    std::vector<Finding> findings = call.faults;
    if (alone && call.is_clean()) findings = trial.judge(*trial.candidate, Effort::quick).findings;
    bool original_passes = true;
    if (has_original && (!alone || !findings.empty()))
      original_passes = judge_beside_original(trial, call, findings);

    const bool right =
        !any_failure(findings) && (original_passes || findings.empty()) && trial.can_judge();
    if (!original_passes) demote(findings);
    if (call.is_clean() && any_failure(findings)) {
      diagnose(trial, *candidate_, call, &previous_.value(), findings);
      // Only redrawn values are kept, and only they are sure to differ from the earlier ones
      // throughout.
      if (&trial == &result_.trials.back())
        blame_stale_input(context_, trial, result_.trials.front().inputs(), findings);
    }
    if (right) std::ranges::move(check_bitwise(trial), std::back_inserter(findings));
    // One warning of a kind says enough.
    std::erase_if(findings, [&](const Finding& finding) {
      return finding.severity == Severity::warning &&
             std::ranges::any_of(result_.findings, [&](const Finding& known) {
               return known.kind == finding.kind && known.kernel == finding.kernel;
             });
    });
    add(std::move(findings), "probe",
        fmt::format("with {}{}: ", name, original_passes ? "" : ", where the original fails too"));
    if (trial.candidate) previous_ = trial.candidate;
    return right;
  }

  // Replaces `findings` with the candidate's, and says whether the original passed.
  bool judge_beside_original(Trial& trial, const CallResult& call, std::vector<Finding>& findings) {
    const CallResult theirs = trial.call(*original_);
    if (theirs.returned) trial.original = clone_all(theirs.outputs);
    findings = call.faults;
    if (!trial.can_judge() || (!call.returned && !theirs.returned)) return false;
    const Judgement judgement =
        trial.judge(call.returned ? *trial.candidate : *trial.original, Effort::quick);
    if (call.is_clean()) findings = findings_on("candidate", judgement.findings);
    return theirs.is_clean() && !judgement.original_is_wrong;
  }

  const CaseContext& context_;
  const Case& case_;
  Validation& result_;
  std::optional<Side> candidate_;
  std::optional<Side> original_;
  std::optional<Tensors> previous_;  // the candidate's outputs before the current probe
  std::map<std::string, std::string> refusals_;
  bool reference_dropped_ = false;
};

}  // namespace

Finding nondeterminism(const Case& one, const Trial& trial, const Tensors& outputs) {
  const bool forbidden = one.deterministic || one.bitwise;
  return {.kind = one.bitwise && !one.deterministic ? FindingKind::not_bitwise
                                                    : FindingKind::nondeterministic,
          .severity = forbidden ? Severity::failure : Severity::warning,
          .message = "a repeat is within budget but not the same: " +
                     describe_difference(trial.problem(), outputs, trial.candidate.value())};
}

Validation validate(const CaseContext& context) {
  Validation result;
  if (!context.definition.unbuildable.empty()) return result;
  Validator validator(context, result);
  try {
    validator.run();
  } catch (const AssistantFailed& failure) {
    result.skip_reason = failure.what();
  }
  validator.finish();
  return result;
}

}  // namespace kg
