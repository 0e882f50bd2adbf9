#include "commands/examine.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "check/check.hpp"
#include "check/sanitize.hpp"
#include "check/smaller.hpp"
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
  bool is_sanitized = false;
};

void add_from_smaller(const Evidence& smaller, Evidence& evidence) {
  evidence.seen.insert(evidence.seen.end(), smaller.seen.begin(), smaller.seen.end());
  if (!evidence.named_scene) evidence.named_scene = smaller.named_scene;
  for (const std::string& name : smaller.figures.probes) {
    if (std::ranges::count(evidence.figures.probes, name) == 0)
      evidence.figures.probes.push_back(name);
  }
}

bool runs_same_code(const CaseContext& context) {
  const Case& one = context.definition;
  const KernelSpec& original = one.original.value();
  const Kernel& ours = context.kernels.get("candidate", one.candidate, context.device);
  const Kernel& theirs = context.kernels.get("original", original, context.device);
  return ours.record.sha256 == theirs.record.sha256 &&
         ours.loaded->own_late_code() == theirs.loaded->own_late_code() &&
         ours.resolved->loadable.symbol == theirs.resolved->loadable.symbol &&
         one.problem.params.with(one.candidate.params) ==
             one.problem.params.with(original.params) &&
         one.candidate.env == original.env && one.candidate.framework == original.framework &&
         one.candidate.adapter == original.adapter &&
         ours.loaded->installed() == theirs.loaded->installed();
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
    const Examination exam{one,
                           sides,
                           oracle.emplace(std::move(declared), transcripts),
                           policy,
                           evidence,
                           extras.is_reported && !sides.shared,
                           !folder.empty(),
                           context.kernels.options().probe};
    if (extras.smaller != nullptr) oracle->leave_out_generic_probes();
    check(exam);
    if (extras.smaller != nullptr && !exam.is_settled())
      add_from_smaller(*extras.smaller, evidence);
    if (extras.is_sanitized && !one.expect_error && context.kernels.options().sanitize)
      sanitize(context, exam);
    if (extras.is_reported && !one.expect_error && !exam.is_settled())
      measure_memory(exam, context.kernels.options().max_memory_growth.has_value());
    // An original that has failed may not have loaded all of its code.
    if (sides.original && !has_kind(evidence.seen, FindingKind::original_unavailable))
      evidence.figures.unchanged = runs_same_code(context);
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
      return "the original cannot serve as the reference: " + split(seen.message, '\n').front();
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

void retire_sides(const CaseContext& context) {
  const Case& one = context.definition;
  context.kernels.retire(context.kernels.get("candidate", one.candidate, context.device));
  if (!one.original) return;
  const Kernel& original = context.kernels.get("original", *one.original, context.device);
  if (original.absent.empty()) context.kernels.retire(original);
}

bool has_trouble_before_probes(const Evidence& evidence) {
  return evidence.original_runs != evidence.original_is_right ||
         std::ranges::any_of(evidence.seen, [](const Observation& seen) {
           return seen.stage != "probe" && (Policy().weigh(seen) >= Outcome::unjudged ||
                                            seen.kind == FindingKind::original_unavailable);
         });
}

// What a large case shows at a smaller shape. Nothing if a kernel does not get that shape right, as
// one that is built for its own need not.
std::optional<Evidence> examine_smaller(const CaseContext& context, const Policy& policy,
                                        Transcripts& transcripts, const SmallerCase& smaller) {
  Evidence evidence =
      examine({context.kernels, smaller.definition, context.device}, policy, transcripts, {}, {});
  if (!evidence.figures.oracle || has_trouble_before_probes(evidence)) return std::nullopt;
  std::erase_if(evidence.seen, [](const Observation& seen) {
    return seen.stage != "probe" && seen.kind != FindingKind::narrow_reference;
  });
  for (Observation& seen : evidence.seen) {
    if (seen.stage == "probe") seen.message.insert(0, fmt::format("at {}, ", smaller.name));
  }
  evidence.figures.oracle->sampled.push_back("probes and measured budgets at " + smaller.name);
  return evidence;
}

}  // namespace

Evidence examine_declared(const CaseContext& context, const Policy& policy,
                          Transcripts& transcripts, const CaseResult& described,
                          std::optional<double> alpha) {
  std::optional<Evidence> smaller;
  if (context.definition.reference || may_lift_original(context)) {
    for (const SmallerCase& one : smaller_cases(context.definition)) {
      if (!smaller) smaller = examine_smaller(context, policy, transcripts, one);
    }
  }
  const Extras extras{
      alpha, true, {.is_coarse = smaller.has_value()}, smaller ? &*smaller : nullptr, true};
  // A kernel may compile for any shape once it has met two, and is then slower.
  if (smaller && alpha) retire_sides(context);
  Evidence evidence = examine_with_best_oracle(context, policy, transcripts, described, extras);
  // Or it may have kept a buffer for the first shape that it met.
  if (smaller && !alpha && has_trouble_before_probes(evidence)) {
    retire_sides(context);
    evidence = examine_with_best_oracle(context, policy, transcripts, described, extras);
  }
  if (std::optional<OracleRecord>& oracle = evidence.figures.oracle; smaller && oracle) {
    const OracleRecord& there = smaller->figures.oracle.value();
    oracle->sampled.insert(oracle->sampled.end(), there.sampled.begin(), there.sampled.end());
    oracle->probes_dropped = there.probes_dropped;
  }
  return evidence;
}

Evidence examine_neighbour(const CaseContext& context, const Policy& policy,
                           Transcripts& transcripts) {
  // A device's sanitizer takes seconds to start.
  return examine_with_best_oracle(context, policy, transcripts, {},
                                  {.is_sanitized = traits_of(context.device).is_host});
}

}  // namespace kg
