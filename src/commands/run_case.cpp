#include "commands/run_case.hpp"

#include <algorithm>

#include "base/memory.hpp"
#include "base/text.hpp"
#include "check/check.hpp"
#include "check/explore.hpp"
#include "check/smaller.hpp"
#include "exec/helpers.hpp"
#include "judge/confirmation.hpp"
#include "oracle/footprint.hpp"
#include "oracle/inputs.hpp"
#include "timing/timing.hpp"

namespace kg {
namespace {

// What a case is put through, beyond the checks.
struct Extras {
  std::optional<double> alpha;  // for timing
  bool is_reported = false;     // its tensors are digested, and saved if the run saves any
  SourceOptions sources;
  const Evidence* smaller = nullptr;  // from the probes, if a smaller shape has had them
};

void add_from_smaller(const Evidence& smaller, Evidence& evidence) {
  evidence.seen.insert(evidence.seen.end(), smaller.seen.begin(), smaller.seen.end());
  for (const std::string& name : smaller.figures.probes) {
    if (std::ranges::count(evidence.figures.probes, name) == 0)
      evidence.figures.probes.push_back(name);
  }
}

Evidence examine(const CaseContext& context, const Policy& policy, Transcripts& transcripts,
                 CaseResult described, const Extras& extras) {
  const Case& one = context.definition;
  Evidence evidence{std::move(described)};
  if (!one.unbuildable.empty()) {
    evidence.figures.candidate.refusal = "not called: " + one.unbuildable;
    evidence.add({{.kind = FindingKind::skipped, .circumstance = Circumstance::not_called}});
    return evidence;
  }
  const std::string& folder = context.kernels.options().save;
  const auto saved =
      extras.is_reported && !folder.empty() ? std::make_unique<SavedCase>() : nullptr;
  const Sides sides = live_sides(context);
  TruthSources sources = live_sources(context, sides, extras.sources);
  std::optional<Oracle> oracle;
  try {
    TrialSetup declared{one, sources, one.problem, {}, one.seed, nullptr, saved.get()};
    declared.inputs = case_inputs(context, declared.problem, sides.shared.get());
    const Examination exam{one, sides, oracle.emplace(std::move(declared), transcripts), policy,
                           evidence};
    if (extras.smaller != nullptr) oracle->leave_out_generic_probes();
    check(exam);
    if (extras.smaller != nullptr && !exam.is_settled())
      add_from_smaller(*extras.smaller, evidence);
    if (extras.alpha && !exam.is_settled()) time_pairs(context, exam, *extras.alpha);
  } catch (const HelperFailed& failure) {
    evidence.add({{FindingKind::skipped, failure.what()}});
  }
  if (!oracle) return evidence;
  sides.release(evidence);
  evidence.figures.oracle = *sources.record;
  if (extras.is_reported) oracle->record(evidence.figures);
  if (saved) evidence.figures.saved = save_case(folder, one.id, *saved);
  return evidence;
}

// Why an original that has been lifted to fp64 is no reference after all; empty if it is one.
std::string why_not_lifted(const Evidence& evidence) {
  const std::optional<OracleRecord>& oracle = evidence.figures.oracle;
  if (!oracle || oracle->source != "original") return "";
  for (const Observation& seen : evidence.seen) {
    const bool is_gap =
        seen.kind == FindingKind::skipped || seen.kind == FindingKind::reference_unavailable;
    if (is_gap && Policy().weigh(seen) == Outcome::unjudged)
      return "the original cannot be lifted to fp64: " + split(seen.message, '\n').front();
  }
  // It may count on its own rounding, or hand its tensors to code that takes them for narrow ones.
  const auto is_wrong = [&](Side side) {
    return std::ranges::any_of(evidence.seen, [&](const Observation& seen) {
      return seen.side == side && seen.stage.empty() && seen.kind == FindingKind::mismatch;
    });
  };
  return is_wrong(Side::original) && is_wrong(Side::candidate)
             ? "the original computes something else when it is lifted to fp64"
             : "";
}

Evidence examine_with_best_oracle(const CaseContext& context, const Policy& policy,
                                  Transcripts& transcripts, const CaseResult& described,
                                  Extras extras) {
  Evidence evidence = examine(context, policy, transcripts, described, extras);
  extras.sources.why_not_lifted = why_not_lifted(evidence);
  if (extras.sources.why_not_lifted.empty()) return evidence;
  extras.smaller = nullptr;
  return examine(context, policy, transcripts, described, extras);
}

// What a large case shows at a smaller shape. Nothing if a kernel does not get that shape right, as
// one that is built for its own need not.
std::optional<Evidence> examine_smaller(const CaseContext& context, const Policy& policy,
                                        Transcripts& transcripts) {
  const Case& one = context.definition;
  const std::optional<SmallerCase> smaller =
      one.reference || may_lift_original(context) ? smaller_case(one) : std::nullopt;
  if (!smaller) return std::nullopt;
  Evidence evidence =
      examine({context.kernels, smaller->definition, context.device}, policy, transcripts, {}, {});
  if (!evidence.figures.oracle || evidence.original_runs != evidence.original_is_right ||
      std::ranges::any_of(evidence.seen, [](const Observation& seen) {
        return seen.stage != "probe" && (Policy().weigh(seen) >= Outcome::unjudged ||
                                         seen.kind == FindingKind::original_unavailable);
      }))
    return std::nullopt;
  std::erase_if(evidence.seen, [](const Observation& seen) {
    return seen.stage != "probe" && seen.kind != FindingKind::narrow_reference;
  });
  for (Observation& seen : evidence.seen) {
    if (seen.stage == "probe") seen.message.insert(0, fmt::format("at {}, ", smaller->name));
  }
  evidence.figures.oracle->sampled.push_back("probes and measured budgets at " + smaller->name);
  return evidence;
}

Evidence examine_declared(const CaseContext& context, const Policy& policy,
                          Transcripts& transcripts, const CaseResult& described,
                          std::optional<double> alpha) {
  const std::optional<Evidence> smaller = examine_smaller(context, policy, transcripts);
  Evidence evidence = examine_with_best_oracle(
      context, policy, transcripts, described,
      {alpha, true, {.is_coarse = smaller.has_value()}, smaller ? &*smaller : nullptr});
  if (std::optional<OracleRecord>& oracle = evidence.figures.oracle; smaller && oracle) {
    const OracleRecord& there = smaller->figures.oracle.value();
    oracle->sampled.insert(oracle->sampled.end(), there.sampled.begin(), there.sampled.end());
    oracle->probes_dropped = there.probes_dropped;
  }
  return evidence;
}

// Tries again in a fresh worker if a side has failed in one that other cases had used.
Evidence confirmed(const CaseContext& context, const Policy& policy,
                   const std::function<Evidence()>& attempt) {
  Evidence used = attempt();
  const std::optional<Side> side = side_to_confirm(used, policy);
  if (!side) return used;
  Kernels& kernels = context.kernels;
  const Kernel& kernel =
      kernels.get(name_of(*side), context.definition.kernel_of(*side), context.device);
  // A worker may take seconds to start, and a broken kernel fails hundreds of cases.
  if (!kernels.is_first_retry(kernel) && !has_suspects(used, *side, policy)) return used;
  kernels.retire(kernel);
  return reconcile(std::move(used), attempt(), *side, policy);
}

bool runs_same_code(const CaseContext& context, const Evidence& evidence) {
  const Case& one = context.definition;
  // An original that has failed may not have loaded all of its code.
  if (!evidence.figures.original || has_kind(evidence.seen, FindingKind::original_unavailable))
    return false;
  const KernelSpec& original = one.original.value();
  const Kernel& ours = context.kernels.get("candidate", one.candidate, context.device);
  const Kernel& theirs = context.kernels.get("original", original, context.device);
  return ours.record.sha256 == theirs.record.sha256 &&
         ours.loaded->own_late_code() == theirs.loaded->own_late_code() &&
         ours.resolved->loadable.symbol == theirs.resolved->loadable.symbol &&
         one.problem.params.with(one.candidate.params) ==
             one.problem.params.with(original.params) &&
         one.candidate.env == original.env && one.candidate.framework == original.framework;
}

void forget_kernel_times(CaseResult& result) {
  result.kernel_ms = 0;
  result.candidate.prepare_ms = result.candidate.first_call_ms = std::nullopt;
  if (result.original) result.original->prepare_ms = result.original->first_call_ms = std::nullopt;
}

bool is_from_a_revision(const CaseContext& context) {
  const std::optional<KernelSpec>& spec = context.definition.original;
  if (!spec) return false;
  const Kernel& original = context.kernels.get("original", *spec, context.device);
  return !original.absent.empty() || !original.record.revision.empty();
}

Evidence gather_evidence(const CaseContext& context, const Policy& policy, Transcripts& transcripts,
                         const CaseResult& described, std::optional<double> alpha) {
  const Case& one = context.definition;
  Evidence evidence = confirmed(context, policy, [&] {
    return examine_declared(context, policy, transcripts, described, alpha);
  });
  if (context.kernels.options().explore && !one.expect_error && is_judgeable(evidence.seen)) {
    const auto check_neighbour = [&](const Case& near) {
      return examine_with_best_oracle({context.kernels, near, context.device}, policy, transcripts,
                                      {}, {});
    };
    explore(one, check_neighbour, policy, traits_of(context.device).sparse_reach, evidence);
  }
  if (runs_same_code(context, evidence))
    evidence.add({{FindingKind::same_kernel, "both sides run the same code with the same params"}});
  if (context.kernels.is_simulated(context.device)) forget_kernel_times(evidence.figures);
  return evidence;
}

}  // namespace

std::string obstacle(const CaseContext& context) {
  if (const std::string& why = context.kernels.unavailable(context.device); !why.empty())
    return why;
  return why_too_large(context.definition);
}

CaseResult run_case(const CaseContext& context, CaseResult described, std::optional<double> alpha,
                    Transcripts& transcripts) {
  const Case& one = context.definition;
  Policy policy = policy_for(one, context.kernels.options().fail_on, alpha.has_value());
  std::string why_not = obstacle(context);
  try {
    if (why_not.empty()) {
      policy.original_is_base = is_from_a_revision(context);
      return policy.decide(gather_evidence(context, policy, transcripts, described, alpha));
    }
  } catch (const std::bad_alloc&) {
    why_not = fmt::format("kernelgate itself ran out of memory; the case needs about {}",
                          format_bytes(memory_needed(one)));
  }
  return policy.decide({std::move(described), {{FindingKind::skipped, why_not}}});
}

}  // namespace kg
