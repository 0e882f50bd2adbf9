#include "exec/sides.hpp"

#include "exec/helpers.hpp"
#include "exec/live_executor.hpp"
#include "suite/sequence.hpp"

namespace kg {

void Sides::release(Evidence& evidence) const {
  CaseResult& figures = evidence.figures;
  figures.kernel_ms = 0;
  if (original) original->start_release();
  for (const Side side : {Side::candidate, Side::original}) {
    if (side == Side::original && !original) return;
    Executor& executor = (*this)[side];
    for (Observation& seen : executor.release())
      evidence.seen.emplace_back(std::move(seen)).side = side;
    evidence.workers[side] = executor.usage().worker;
    SideRecord& record = figures.record_of(side);
    SideRecord used = executor.usage().record;
    used.params = std::move(record.params);
    used.refusal = std::move(record.refusal);
    record = std::move(used);
    figures.kernel_ms += executor.usage().seconds * 1e3;
  }
}

Sides live_sides(const CaseContext& context) {
  const Case& one = context.definition;
  const Problem& problem = one.problem;
  Sides sides{.is_parallel = !traits_of(context.device).is_host};
  // The wall clock sees every stream. A sequence is watched only in its timed runs.
  sides.watches_streams =
      sides.is_parallel && one.timing.clock != ClockKind::wall && !is_sequence(one);
  if (is_sequence(one)) {
    std::vector<TensorSpec> kept = problem.tensors;
    std::erase_if(kept,
                  [&](const TensorSpec& spec) { return is_overwritten(spec, problem.tensors); });
    sides.shared = std::make_unique<SharedInputs>(kept, context.device);
  }
  const auto open = [&](Side side, const KernelSpec& spec) -> std::unique_ptr<Executor> {
    const Kernel& kernel = context.kernels.get(name_of(side), spec, context.device);
    sides.absent = kernel.absent;
    if (!kernel.absent.empty()) return nullptr;
    auto executor = std::make_unique<LiveExecutor>(context.kernels, kernel, problem.tensors,
                                                   problem.params.with(spec.params),
                                                   steps_of(one, spec), sides.shared.get());
    executor->watch_params(spec.params);
    executor->case_id = one.id;
    executor->counts_leaks = one.probes;
    executor->watches_streams = sides.watches_streams && side == Side::candidate;
    if (!one.expect_error) executor->afterwards = std::bind_front(canonicalize, context);
    return executor;
  };
  sides.candidate = open(Side::candidate, one.candidate);
  if (one.original) sides.original = open(Side::original, *one.original);
  return sides;
}

}  // namespace kg
