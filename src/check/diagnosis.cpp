#include "check/diagnosis.hpp"

#include <algorithm>
#include <set>
#include <thread>

#include "judge/bits.hpp"
#include "judge/policy.hpp"

namespace kg {

void name_cause(Observations& found, FindingKind kind, const std::string& cause) {
  for (Observation& seen : found) {
    if (!Policy().is_fault(seen)) continue;
    seen.kind = kind;
    seen.message = cause + "\n" + seen.message;
  }
}

void name_earlier_result(Observations& found) {
  name_cause(found, FindingKind::stale_result, "it returned an earlier call's result");
}

// A thread that the kernel left running shows itself by writing some more.
bool blame_late_work(const Problem& problem, Executor& candidate, const CallResult& call,
                     const Tensors& judged, uint8_t poison, Observations& found) {
  using namespace std::chrono_literals;
  for (int waits = holds_poison(problem, judged, poison) ? 50 : 1;; --waits) {
    const bool may_go_on = waits > 0 && candidate.threads().size() > 1;
    if (!all_same_bits(call.outputs, judged)) break;
    if (!may_go_on) return false;
    std::this_thread::sleep_for(5ms);
  }
  candidate.retire();
  name_cause(found, FindingKind::untimed_work,
             "its outputs were still changing after it had returned");
  return true;
}

void diagnose(Trial& trial, Executor& candidate, const CallResult& call, const Tensors* earlier,
              Observations& found) {
  const Tensors& first = *trial.result(Side::candidate);
  if (blame_late_work(trial.problem(), candidate, call, first, nan_poison, found)) return;
  if (earlier != nullptr && all_same_bits(first, *earlier)) return name_earlier_result(found);
  const auto outputs_with = [&](const CallSetting& setting) {
    const CallResult result = candidate.call({}, trial.inputs(), setting);
    return result.returned ? result.outputs : first;
  };
  const Tensors other_poison = outputs_with({.poison = finite_poison});
  if (auto unwritten =
          unwritten_elements(trial.problem(), first, nan_poison, other_poison, finite_poison)) {
    unwritten->original_too = std::ranges::all_of(found, &Observation::original_too);
    unwritten->right_outputs = found.front().right_outputs;
    std::erase(unwritten->right_outputs, unwritten->output);
    std::erase_if(found, [&](const Observation& seen) { return seen.output == unwritten->output; });
    found.push_back(std::move(*unwritten));
    return;
  }
  if (!all_same_bits(first, outputs_with({}))) {
    found.push_back({.kind = FindingKind::nondeterministic,
                     .message = "identical calls gave different results",
                     .original_too = std::ranges::all_of(found, &Observation::original_too)});
    return;
  }
  const auto is_cured_by = [&](const CallSetting& setting) {
    const Recheck again = trial.recheck(Side::candidate, {}, outputs_with(setting));
    return !again.seen.empty() && !again.is_wrong();
  };
  if (is_cured_by({.poison = 0})) {
    name_cause(found, FindingKind::unwritten_output,
               "it is right only when its outputs start as zeros");
  } else if (is_cured_by({.dirt = 0})) {
    name_cause(found, found.front().kind, "it is right only when its workspace starts as zeros");
  } else {
    const std::string advice = trial.advice();
    for (Observation& seen : found) seen.message += advice;
  }
}

void blame_earlier_result(const Evidence& evidence, const Tensors& outputs, Observations& found) {
  if (evidence.earlier_results.contains(digest_of(outputs))) name_earlier_result(found);
}

void blame_stale_input(Oracle& oracle, const Trial& trial, Observations& found) {
  constexpr int most_suspects = 8;  // each costs a reference
  const Observation* first = Policy().first_fault(found);
  if (first == nullptr || first->kind != FindingKind::mismatch || trial.needs_original()) return;
  // Gradients may mix a stale forward pass with fresh inputs. After a right one they must all agree
  // with the earlier input, since one alone can do so by chance.
  std::set<std::string> to_explain{first->output};
  const TensorSpec* spec = trial.problem().find(first->output);
  for (const Observation& seen : found) {
    if (spec != nullptr && !spec->gradient_of.empty() && seen.kind == FindingKind::mismatch)
      to_explain.insert(seen.output);
  }
  int suspects = 0;
  for (const auto& [name, values] : oracle.declared().inputs()) {
    if (values.data == trial.inputs().at(name).data) continue;
    if (++suspects > most_suspects) return;
    Tensors mixed = trial.inputs();
    mixed[name] = values;
    const std::unique_ptr<Trial> other = oracle.trial_on(std::move(mixed));
    other->take(Side::candidate, {}, *trial.result(Side::candidate));
    const bool explained = std::ranges::none_of(other->judge().seen, [&](const Observation& seen) {
      return to_explain.contains(seen.output) && seen.kind != FindingKind::precision_loss;
    });
    if (!explained) continue;
    return name_cause(
        found, FindingKind::stale_result,
        fmt::format("it still uses the earlier values of {0}; rebuild what it keeps of {0}, "
                    R"(or mark {0} "constant" if it never changes)",
                    name));
  }
}

}  // namespace kg
