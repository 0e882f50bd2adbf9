#include "commands/run_case.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "check/explore.hpp"
#include "commands/examine.hpp"
#include "exec/saved_case.hpp"
#include "exec/scene.hpp"
#include "judge/confirmation.hpp"
#include "judge/memory.hpp"
#include "oracle/footprint.hpp"
#include "oracle/shown_outputs.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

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

std::vector<const Kernel*> kernels_on_card(const CaseContext& context) {
  std::vector<const Kernel*> kernels;
  for_each_kernel(context.definition, [&](const std::string& role, const KernelSpec& spec) {
    const bool is_side = role == "candidate" || role == "original";
    if (is_side || needs_cuda(spec))
      kernels.push_back(&context.kernels.get(role, spec, context.device));
  });
  return kernels;
}

std::optional<Case> completed(const CaseContext& context, std::string& why_not) {
  try {
    return with_shown_outputs(context);
  } catch (const Error& error) {
    why_not = fmt::format("its outputs are unknown, since {}", error.what());
    return std::nullopt;
  }
}

bool fails(const Observation& seen, const Policy& policy) {
  return seen.side == Side::candidate && policy.finding_for(seen).severity == Severity::failure;
}

void save_failures(const Path& folder, const Policy& policy, Evidence& evidence) {
  std::map<const Scene*, std::string> files;
  for (Observation& seen : evidence.seen) {
    if (!seen.scene || seen.scene->tensors.empty() || !fails(seen, policy)) continue;
    std::string& file = files[seen.scene.get()];
    if (file.empty()) file = save_failure(folder, evidence.figures.id, *seen.scene);
    seen.saved = file;
  }
}

std::shared_ptr<const Scene> scene_to_debug(const Evidence& evidence, const Policy& policy) {
  std::shared_ptr<const Scene> failing;
  for (const Observation& seen : evidence.seen) {
    // A sanitizer stops at the fault, where the plain build may run on.
    if (seen.scene && (policy.is_fault(seen) || fails(seen, policy)) &&
        (!failing || seen.stage == "sanitize"))
      failing = seen.scene;
  }
  return failing ? failing : evidence.named_scene ? evidence.named_scene : evidence.declared_scene;
}

Evidence gather_evidence(const CaseContext& context, const Policy& policy, Transcripts& transcripts,
                         const CaseResult& described, std::optional<double> alpha) {
  const Case& one = context.definition;
  Evidence evidence = confirmed(context, policy, [&] {
    return examine_declared(context, policy, transcripts, described, alpha);
  });
  const RunOptions& options = context.kernels.options();
  if (!one.expect_error && is_judgeable(evidence.seen)) {
    const auto check_neighbour = [&](const Case& near) {
      return examine_neighbour({context.kernels, near, context.device}, policy, transcripts);
    };
    const int64_t reach = traits_of(context.device).sparse_reach;
    if (!options.neighbours.empty())
      check_named_neighbours(one, check_neighbour, policy, reach, options.neighbours, evidence);
    if (options.explore) explore(one, check_neighbour, policy, reach, evidence);
  }
  if (const auto& growth = options.max_memory_growth;
      growth && evidence.original_runs && !one.expect_error)
    judge_memory(evidence, *growth);
  // Against a revision, most kernels are untouched.
  if (evidence.figures.unchanged == true &&
      (!policy.original_is_base ||
       std::ranges::count(policy.fail_on, FindingKind::same_kernel) > 0))
    evidence.add({{FindingKind::same_kernel, "both sides run the same code with the same params"}});
  if (context.kernels.is_simulated(context.device)) forget_kernel_times(evidence.figures);
  if (options.on_scene) options.on_scene(scene_to_debug(evidence, policy));
  if (!options.save.empty()) save_failures(options.save, policy, evidence);
  return evidence;
}

}  // namespace

std::string obstacle(const CaseContext& context) {
  if (!context.definition.skip.empty()) return context.definition.skip;
  if (const std::string& why = context.kernels.unavailable(context.device); !why.empty())
    return why;
  if (!traits_of(context.device).is_host) {
    if (std::string why = context.kernels.share_card(kernels_on_card(context)); !why.empty())
      return why;
  }
  return why_too_large(context.definition);
}

CaseResult run_case(const CaseContext& context, CaseResult described, std::optional<double> alpha,
                    Transcripts& transcripts, bool values_are_judged) {
  const Case& one = context.definition;
  Policy policy = policy_for(one, context.kernels.options().fail_on, alpha.has_value());
  policy.values_are_judged = values_are_judged;
  std::string why_not = obstacle(context);
  try {
    if (why_not.empty() && one.lacks_outputs) {
      if (const std::optional<Case> whole = completed(context, why_not)) {
        described.definition =
            to_case_file(*whole, std::filesystem::absolute(one.file).parent_path());
        return run_case({context.kernels, *whole, context.device}, described, alpha, transcripts,
                        values_are_judged);
      }
    }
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
