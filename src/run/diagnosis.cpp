#include "run/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <thread>

#include "judge/pattern.hpp"
#include "ops/registry.hpp"
#include "oracle/inputs.hpp"
#include "tensor/difference.hpp"

namespace kg {
namespace {

// Calls visit(position, a, b) with each element's bytes in two tensors of one shape and dtype.
template <typename Visit>
void for_each_element_pair(const Tensor& a, const Tensor& b, Visit visit) {
  constexpr int64_t block = 1024;
  std::array<std::byte, block * sizeof(double)> left_scratch;
  std::array<std::byte, block * sizeof(double)> right_scratch;
  const int64_t size = size_of(a.dtype());
  for (int64_t at = 0, total = a.count(); at < total; at += block) {
    const int64_t count = std::min(block, total - at);
    const std::byte* left = a.packed(at, count, left_scratch.data());
    const std::byte* right = b.packed(at, count, right_scratch.data());
    for (int64_t i = 0; i < count; ++i)
      visit(at + i, std::span(left + i * size, size), std::span(right + i * size, size));
  }
}

bool is_poison(std::span<const std::byte> element, uint8_t poison) {
  return std::ranges::all_of(element, [&](std::byte byte) { return byte == std::byte{poison}; });
}

// Whether the sampled rows are outside the tight budget, yet inside the one for tf32 products.
bool errs_like_tf32(const Trial& trial, const Tensors& outputs) {
  Problem problem = trial.problem();
  if (is_custom(*problem.op) || problem.accumulate != Accumulate::f32 ||
      problem.dtype() != DType::f32) {
    return false;
  }
  const auto is_within = [&](Accumulate accumulate) {
    problem.accumulate = accumulate;
    Judge judge(problem, op_reference(problem, trial.inputs()), 0);
    // As their own original, the outputs draw no rows beyond the sample.
    return std::ranges::all_of(
        judge.judge(outputs, &outputs, Effort::quick).metrics, [](const auto& entry) {
          const std::optional<Comparison>& truth = entry.second.candidate_vs_fp64_sample;
          return truth && truth->tight_score.value_or(2) <= 1;
        });
  };
  return is_within(Accumulate::tf32) && !is_within(Accumulate::f32);
}

void name_cause(std::vector<Finding>& findings, FindingKind kind, const std::string& cause) {
  for (Finding& finding : findings) {
    if (finding.severity != Severity::failure) continue;
    finding.kind = kind;
    finding.message = cause + "\n" + finding.message;
  }
}

}  // namespace

std::optional<Finding> unwritten_elements(const Problem& problem, const Tensors& first,
                                          uint8_t first_poison, const Tensors& second,
                                          uint8_t second_poison) {
  for (const auto& [name, tensor] : first) {
    const TensorSpec& spec = problem.tensor(name);
    WrongElements unwritten(spec);
    int64_t example = 0;
    for_each_element_pair(tensor, second.at(name), [&](int64_t position, auto before, auto after) {
      if (!is_poison(before, first_poison) || !is_poison(after, second_poison)) return;
      if (unwritten.count() == 0) example = position;
      unwritten.add(position);
    });
    if (unwritten.count() == 0) continue;
    const std::string pattern = unwritten.pattern();
    return Finding{.kind = FindingKind::unwritten_output,
                   .message = fmt::format("{}: {} of {} elements never written{}, starting at {}",
                                          name, unwritten.count(), tensor.count(),
                                          pattern.empty() ? "" : " (" + pattern + ")",
                                          element_name(spec, example)),
                   .output = name,
                   .map = unwritten.map()};
  }
  return std::nullopt;
}

bool holds_poison(const Problem& problem, const Tensors& outputs, uint8_t poison) {
  return unwritten_elements(problem, outputs, poison, outputs, poison).has_value();
}

std::string describe_difference(const Problem& problem, const Tensors& first,
                                const Tensors& second) {
  for (const auto& [name, tensor] : first) {
    const Tensor& other = second.at(name);
    int64_t count = 0;
    int64_t example = 0;
    for_each_element_pair(tensor, other, [&](int64_t position, auto a, auto b) {
      if (!std::ranges::equal(a, b) && count++ == 0) example = position;
    });
    if (count == 0) continue;
    return fmt::format("{} of {} elements differ, the first being {}: {} against {}", count,
                       tensor.count(), element_name(problem.tensor(name), example),
                       tensor.at(example), other.at(example));
  }
  return "";
}

// A thread that the kernel left running shows itself by writing some more.
bool blame_late_work(const Problem& problem, Side& candidate, const CallResult& call,
                     const Tensors& judged, uint8_t poison, std::vector<Finding>& findings) {
  using namespace std::chrono_literals;
  for (int waits = holds_poison(problem, judged, poison) ? 50 : 1;; --waits) {
    const bool may_go_on = waits > 0 && candidate.has_other_threads();
    if (!all_same_bits(call.outputs, judged)) break;
    if (!may_go_on) return false;
    std::this_thread::sleep_for(5ms);
  }
  candidate.abandon_worker();
  name_cause(findings, FindingKind::untimed_work,
             "its outputs were still changing after it had returned");
  return true;
}

void diagnose(Trial& trial, Side& candidate, const CallResult& call, const Tensors* earlier,
              std::vector<Finding>& findings) {
  const Tensors& first = trial.candidate.value();
  if (blame_late_work(trial.problem(), candidate, call, first, Surroundings().poison, findings))
    return;
  if (earlier != nullptr && all_same_bits(first, *earlier)) {
    return name_cause(findings, FindingKind::stale_result, "it returned an earlier call's result");
  }
  const auto outputs_with = [&](Surroundings surroundings) {
    const CallResult result = trial.call(candidate, surroundings);
    return result.returned ? result.outputs : first;
  };
  const Surroundings usual;
  const Tensors other_poison = outputs_with({.poison = finite_poison});
  if (auto unwritten =
          unwritten_elements(trial.problem(), first, usual.poison, other_poison, finite_poison)) {
    std::erase_if(findings,
                  [&](const Finding& finding) { return finding.output == unwritten->output; });
    findings.push_back(std::move(*unwritten));
    return;
  }
  if (!all_same_bits(first, outputs_with(usual))) {
    findings.push_back({.kind = FindingKind::nondeterministic,
                        .message = "identical calls gave different results"});
    return;
  }
  const auto is_cured_by = [&](Surroundings surroundings) {
    const Tensors outputs = outputs_with(surroundings);
    return !all_same_bits(first, outputs) &&
           !any_failure(trial.judge(outputs, Effort::quick).findings);
  };
  if (is_cured_by({.poison = 0})) {
    name_cause(findings, FindingKind::unwritten_output,
               "it is right only when its outputs start as zeros");
  } else if (is_cured_by({.dirt = 0})) {
    name_cause(findings, findings.front().kind,
               "it is right only when its workspace starts as zeros");
  } else if (errs_like_tf32(trial, first)) {
    for (Finding& finding : findings) {
      finding.message +=
          "\ntf32 products would err this much; \"accumulate\": \"tf32\" allows them";
    }
  }
}

void blame_stale_input(const CaseContext& context, const Trial& trial, const Tensors& earlier,
                       std::vector<Finding>& findings) {
  constexpr int most_suspects = 8;  // each costs a reference
  const auto first = std::ranges::find(findings, Severity::failure, &Finding::severity);
  if (first == findings.end() || first->kind != FindingKind::mismatch || trial.needs_original())
    return;
  // Gradients may mix a stale forward pass with fresh inputs. After a right one they must all agree
  // with the earlier input, since one alone can do so by chance.
  std::set<std::string> to_explain{first->output};
  const TensorSpec* spec = trial.problem().find(first->output);
  for (const Finding& finding : findings) {
    if (spec != nullptr && !spec->gradient_of.empty() && finding.kind == FindingKind::mismatch)
      to_explain.insert(finding.output);
  }
  int suspects = 0;
  for (const auto& [name, values] : earlier) {
    if (values.data == trial.inputs().at(name).data) continue;
    if (++suspects > most_suspects) return;
    Tensors mixed = trial.inputs();
    mixed[name] = values;
    const Judgement judgement = Trial(context, trial.problem(), std::move(mixed))
                                    .judge(trial.candidate.value(), Effort::quick);
    const bool explained = std::ranges::none_of(judgement.findings, [&](const Finding& finding) {
      return to_explain.contains(finding.output) && finding.kind != FindingKind::precision_loss;
    });
    if (!explained) continue;
    return name_cause(
        findings, FindingKind::stale_result,
        fmt::format("it still uses the earlier values of {0}; rebuild what it keeps of {0}, "
                    R"(or mark {0} "constant" if it never changes)",
                    name));
  }
}

}  // namespace kg
