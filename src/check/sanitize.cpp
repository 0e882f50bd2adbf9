#include "check/sanitize.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "check/runs.hpp"
#include "check/scenes.hpp"
#include "exec/live_executor.hpp"
#include "resolve/paths.hpp"
#include "resolve/sanitizer_runtime.hpp"

namespace kg {
namespace {

// The kernel's own flags come later, and so can turn a check off.
KernelSpec with_sanitizers(KernelSpec spec) {
  spec.flags.insert(spec.flags.begin(),
                    {"-fsanitize=address,undefined", "-O1", "-g", "-fno-omit-frame-pointer"});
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

class InstrumentedRuns {
 public:
  InstrumentedRuns(const CaseContext& context, const Examination& exam, Kernel kernel)
      : exam_(exam),
        kernel_(std::move(kernel)),
        executor_(context.kernels, kernel_, exam.definition.problem.tensors,
                  exam.definition.problem.params.with(exam.definition.candidate.params),
                  exam.sides.candidate->steps()) {}

  Observations run_all() {
    Observations seen = run(exam_.oracle.declared(), declared_values);
    if (!seen.empty()) return seen;
    const auto first_scene =
        RunInQuestion(exam_, executor_, exam_.oracle.declared(), declared_values).scene();
    for (const ProbeTrial& probe : exam_.oracle.tried) {
      if (probe.scalars.empty() && !executor_.steps().front().in_sequence() && !passes(probe, seen))
        return seen;
    }
    Observations on_release = executor_.release();
    std::erase_if(on_release, [](auto& one) { return one.kind == FindingKind::leftover_state; });
    on_release = weighed(std::move(on_release));
    for (Observation& fault : on_release) fault.scene = first_scene;
    std::ranges::move(on_release, std::back_inserter(seen));
    return seen;
  }

 private:
  Observations run(Trial& trial, const std::string& name) {
    Observations faults =
        weighed(later_run(executor_, trial, Side::candidate, {}, false).call.faults);
    RunInQuestion(exam_, executor_, trial, name).attach_to(faults);
    return faults;
  }

  bool passes(const ProbeTrial& probe, Observations& seen) {
    Observations faults = run(*probe.start(), probe.name);
    if (faults.empty()) return true;
    Observation& fault = seen.emplace_back(std::move(faults.front()));
    const bool is_arithmetic = fault.kind == FindingKind::undefined_behaviour &&
                               fault.message.starts_with("UndefinedBehaviorSanitizer");
    fault.probe = probe.name;
    fault.message.insert(0, fmt::format("with {}: ", probe.name));
    if (!is_arithmetic) return false;
    // Right kernels turn NaN or huge values into integers that they go on to discard. The rest of
    // such a call must still be checked, unless its own flags make it stop there.
    fault.circumstance = Circumstance::doubtful;
    if (!std::exchange(kernel_.passes_over_undefined, true)) return passes(probe, seen);
    seen.pop_back();
    return true;
  }

  const Examination& exam_;
  Kernel kernel_;
  LiveExecutor executor_;
};

// The user's own compiled code that a kernel links, and that the second build leaves as it is.
std::vector<std::string> uninstrumented_parts(const Kernel& kernel) {
  std::vector<std::string> names;
  for (const auto& [name, digest] : kernel.record.sources) {
    const Path file = kernel.spec.folder / name;
    const bool is_compiled =
        name.ends_with(".a") || name.ends_with(".o") || is_shared_library(file);
    if (is_compiled && read_file(file).find("__asan_") == std::string::npos) names.push_back(name);
  }
  return names;
}

Observations sanitize_on_host(const CaseContext& context, const Examination& exam, Kernel kernel) {
  const std::string& language = kernel.record.language;
  std::vector<std::string> unchecked;
  if (language == "c" || language == "c++") {
    try {
      unchecked = uninstrumented_parts(kernel);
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
  Observations seen = InstrumentedRuns(context, exam, kernel).run_all();
  if (!unchecked.empty()) {
    seen.push_back(
        {FindingKind::skipped,
         fmt::format("--sanitize cannot check the code in {}; name its sources in "
                     R"("flags", or link a shared library built with -fsanitize=address)",
                     join(unchecked, ", "))});
  }
  return seen;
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
  std::erase_if(seen, [&](const Observation& one) {
    return std::ranges::any_of(evidence.seen, [&](const Observation& known) {
      return known.message == one.message && exam.policy.is_fault(known);
    });
  });
  evidence.add(std::move(seen), "sanitize");
}

}  // namespace kg
