#include "judge/confirmation.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/text.hpp"

namespace kg {
namespace {

const Observation* trouble_of(const Evidence& evidence, Side side, const Policy& policy) {
  const auto found = std::ranges::find_if(evidence.seen, [&](const Observation& seen) {
    // A slowdown has been seen in many placements already.
    return seen.side == side && seen.kind != FindingKind::slower &&
           (policy.is_fault(seen) || (seen.kind == FindingKind::original_unavailable &&
                                      policy.weigh(seen) == Outcome::unjudged));
  });
  return found != evidence.seen.end() ? &*found : nullptr;
}

// `usual` is what the case leaves by itself, which is no sign of another's doing.
std::vector<std::string> suspects(const Evidence& used, Side side, const Policy& policy,
                                  std::span<const Leftover> usual) {
  using enum FindingKind;
  const Observation& trouble = *trouble_of(used, side, policy);
  const FindingKind kind = trouble.kind;
  const bool is_steady = trouble.stage.empty() && !has_kind(used.seen, nondeterministic) &&
                         (kind == mismatch || kind == precision_loss || kind == not_bitwise);
  const bool is_of_the_process =
      kind == crash || kind == kernel_error || is_exhaustion(kind) || side == Side::original;
  // A kernel that has run here before may have a cache of its own, which is the likelier cause.
  const bool may_be_stale = used.workers.at(side).has_run_kernel;
  std::vector<std::string> named;
  for (const Leftover& leftover : used.workers.at(side).inherited) {
    const bool is_unusual = std::ranges::count(usual, leftover.kind, &Leftover::kind) == 0;
    // Only a thread can touch values, and a kernel answers for what its own does to them. Another
    // kernel may have left a pool that both use in a bad mode, which would show on every call.
    const bool is_foreign_thread = leftover.kind == Leftover::Kind::threads && !may_be_stale &&
                                   leftover.kernel != used.figures.candidate.kernel;
    // Memory that is kept may be the very cache that has gone stale.
    const bool is_memory = leftover.kind == Leftover::Kind::memory;
    const bool explains = (is_memory && kind == out_of_memory) ||
                          (is_unusual && is_of_the_process && !(is_memory && may_be_stale)) ||
                          (is_foreign_thread && (is_unusual || is_steady));
    if (explains)
      named.push_back(fmt::format("case {} ({}) had left {}", leftover.case_id, leftover.kernel,
                                  leftover.what));
  }
  return named;
}

}  // namespace

std::optional<Side> side_to_confirm(const Evidence& used, const Policy& policy) {
  for (const auto& [side, history] : used.workers) {
    if (trouble_of(used, side, policy) != nullptr)
      return history.is_reused ? std::optional(side) : std::nullopt;
  }
  return std::nullopt;
}

bool has_suspects(const Evidence& used, Side side, const Policy& policy) {
  return !suspects(used, side, policy, {}).empty();
}

Evidence reconcile(Evidence used, Evidence fresh, Side side, const Policy& policy) {
  if (!is_judgeable(fresh.seen) || !fresh.workers.contains(side)) return used;
  if (trouble_of(fresh, side, policy) != nullptr) return fresh;
  const Observation& trouble = *trouble_of(used, side, policy);
  const std::vector<std::string> named = suspects(used, side, policy, fresh.workers.at(side).left);
  // With no culprit the failure stands, since a fresh worker hides a race or a stale cache too.
  if (named.empty() && side == Side::candidate) {
    used.seen[&trouble - used.seen.data()].message +=
        "\nthis did not happen again in a fresh worker, so it depends on chance or on what the "
        "kernel keeps from the cases before this one";
    return used;
  }
  fresh.seen.push_back(
      {.kind = FindingKind::leftover_state,
       .message = fmt::format("it is right in a fresh worker, but failed in one where {}\n{}: {}",
                              named.empty() ? "other cases had run" : join(named, ", and "),
                              name_of(trouble.kind), trouble.message),
       .side = side});
  return fresh;
}

}  // namespace kg
