#include "check/sanitize.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "check/runs.hpp"
#include "check/scenes.hpp"
#include "exec/live_executor.hpp"
#include "resolve/sanitizer_runtime.hpp"

namespace kg {
namespace {

// The kernel's own flags come later, and so can turn a check off.
KernelSpec with_sanitizers(KernelSpec spec) {
  spec.flags.insert(spec.flags.begin(),
                    {"-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g",
                     "-fno-omit-frame-pointer"});
  return spec;
}

// An instrumented kernel is slower and larger, which is no fault of it.
Observations weighed(Observations faults) {
  using enum FindingKind;
  for (Observation& fault : faults) {
    if (fault.kind == out_of_bounds || fault.kind == undefined_behaviour) continue;
    fault = {skipped, "the sanitizers could not check the candidate, which failed under them: " +
                          split(fault.message, '\n').front()};
  }
  return faults;
}

Observations run_instrumented(const CaseContext& context, const Examination& exam,
                              const Kernel& kernel) {
  const Case& one = exam.definition;
  LiveExecutor executor(context.kernels, kernel, one.problem.tensors,
                        one.problem.params.with(one.candidate.params),
                        exam.sides.candidate->steps());
  const auto run = [&](Trial& trial, const std::string& name) {
    Observations faults =
        weighed(later_run(executor, trial, Side::candidate, {}, false).call.faults);
    RunInQuestion(exam, executor, trial, name).attach_to(faults);
    return faults;
  };
  Observations seen = run(exam.oracle.declared(), declared_values);
  if (!seen.empty() || executor.steps().front().in_sequence()) return seen;
  for (const ProbeTrial& probe : exam.oracle.tried) {
    if (!probe.scalars.empty()) continue;
    for (Observation& fault : run(*probe.start(), probe.name)) {
      fault.probe = probe.name;
      fault.message.insert(0, fmt::format("with {}: ", probe.name));
      // Right kernels turn NaN or huge values into integers that they go on to discard.
      if (fault.message.find("UndefinedBehaviorSanitizer") == std::string::npos) return {fault};
      fault.circumstance = Circumstance::doubtful;
      if (seen.empty()) seen.push_back(std::move(fault));
    }
  }
  return seen;
}

Observations sanitize_on_host(const CaseContext& context, const Examination& exam, Kernel kernel) {
  const std::string& language = kernel.record.language;
  if (language == "c" || language == "c++") {
    try {
      kernel = context.kernels.get("sanitized", with_sanitizers(kernel.spec), context.device);
    } catch (const Error& error) {
      return {{FindingKind::skipped, fmt::format("--sanitize cannot build {}", error.what())}};
    }
  } else if (!has_sanitizer_runtime(kernel.resolved->loadable.env)) {
    return {{FindingKind::skipped,
             "on the CPU, --sanitize checks only C and C++ sources, and libraries that were built "
             "with -fsanitize=address"}};
  }
  kernel.role = "sanitized";
  return run_instrumented(context, exam, kernel);
}

}  // namespace

void sanitize(const CaseContext& context, const Examination& exam) {
  Evidence& evidence = exam.evidence;
  const Kernel& kernel =
      context.kernels.get("candidate", exam.definition.candidate, context.device);
  // A hang would only be waited for again, and a sequence that went wrong has no further inputs.
  if (exam.is_settled() &&
      (!is_judgeable(evidence.seen) || has_kind(evidence.seen, FindingKind::timeout) ||
       exam.sides.candidate->steps().front().in_sequence()))
    return;
  Observations seen = traits_of(kernel.runs_on()).is_host
                          ? sanitize_on_host(context, exam, kernel)
                          : sanitize_on_device(context, exam, kernel);
  if (exam.is_settled() || exam.policy.first_fault(seen) != nullptr)
    std::erase_if(seen, [](const Observation& one) { return one.kind == FindingKind::skipped; });
  evidence.add(std::move(seen), "sanitize");
}

}  // namespace kg
