#include "judge/policy.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "judge/confirmation.hpp"

namespace kg {
namespace {

using enum FindingKind;

int exit_for(const Policy& policy, Observations seen) {
  Report report;
  report.cases.push_back(policy.decide({{}, std::move(seen)}));
  report.incomplete_reasons = why_incomplete(report);
  return exit_code(status_of(report));
}

Observation imprecise(Scores scores) { return {.kind = precision_loss, .scores = scores}; }

TEST(Policy, NothingSeenPassesAndAnyFaultFails) {
  EXPECT_EQ(exit_for({}, {}), 0);
  for (const FindingKind kind : {mismatch, non_finite, unwritten_output, out_of_bounds, crash,
                                 input_modified, stale_result, timeout, kernel_error, slower}) {
    EXPECT_EQ(exit_for({}, {{kind}}), 1) << name_of(kind);
    EXPECT_EQ(exit_for({}, {{.kind = kind, .side = Side::original}}), 0) << name_of(kind);
  }
}

TEST(Policy, ACheckThatWasAskedForAndNotMadeIsIncomplete) {
  const Observation crashed = lost_original({crash, "died"});
  EXPECT_EQ(exit_for({.timed = true}, {crashed}), 3);
  EXPECT_EQ(exit_for({.bitwise = true}, {crashed}), 3);
  EXPECT_EQ(exit_for({}, {crashed}), 0);
  EXPECT_EQ(exit_for({}, {{reference_unavailable, "timed out"}}), 3);
  EXPECT_EQ(exit_for({}, {{skipped, "no device"}}), 3);
  EXPECT_EQ(exit_for({.timed = true}, {crashed, {mismatch}}), 1);
  EXPECT_EQ(exit_for({.fail_on = {skipped}, .timed = true}, {crashed}), 1);
}

TEST(Policy, WaivedChecksPassAndAreNamed) {
  const auto waived = [](const Observation& fault, bool is_base) {
    const Policy policy{.bitwise = true, .timed = true, .original_is_base = is_base};
    const CaseResult result = policy.decide({{}, {lost_original(fault)}});
    EXPECT_EQ(result.status, CaseStatus::passed);
    return result.waived.at(0);
  };
  EXPECT_EQ(waived({timeout}, false), "original_too_costly");
  EXPECT_EQ(waived({out_of_memory}, false), "original_too_costly");
  EXPECT_EQ(waived({.kind = kernel_error, .circumstance = Circumstance::unsupported}, false),
            "unsupported");
  EXPECT_EQ(waived({crash}, true), "base_unavailable");
}

TEST(Policy, ImprecisionIsWeighedAgainstAWitness) {
  EXPECT_EQ(exit_for({}, {imprecise({8, 0.4, 16})}), 1);
  EXPECT_EQ(exit_for({}, {imprecise({1.2, 0.9, 16})}), 0);
  EXPECT_EQ(exit_for({}, {imprecise({8, {}, 16})}), 0);
  EXPECT_EQ(exit_for({}, {imprecise({2, 2, 16, false, true})}), 1);
  EXPECT_EQ(exit_for({}, {imprecise({2, 2, 16, true, true})}), 0);
}

TEST(Policy, TheOriginalExcusesTheSameKindAndNotOnTheDeclaredValues) {
  Observations ours{
      {.kind = crash, .stage = "probe"}, {.kind = non_finite, .stage = "probe"}, {non_finite}};
  mark_shared(ours, Observations{{non_finite}});
  EXPECT_EQ(exit_for({}, {ours[0]}), 1);
  EXPECT_EQ(exit_for({}, {ours[1]}), 0);
  EXPECT_EQ(exit_for({}, {ours[2]}), 1);
}

TEST(Policy, AnIgnoredParamFailsOnlyAsARegression) {
  const Observation honoured{.kind = ignored_param, .circumstance = Circumstance::original_honours};
  EXPECT_EQ(exit_for({}, {honoured}), 0);
  EXPECT_EQ(exit_for({.original_is_base = true}, {honoured}), 1);
  EXPECT_EQ(exit_for({.original_is_base = true}, {{ignored_param}}), 0);
}

TEST(Policy, AVaryingResultFailsWhereTheCaseForbidsIt) {
  const Observation varies{.kind = nondeterministic, .circumstance = Circumstance::within_budget};
  EXPECT_EQ(exit_for({}, {varies}), 0);
  EXPECT_EQ(exit_for({.deterministic = true}, {varies}), 1);
  EXPECT_EQ(Policy{.bitwise = true}.finding_for(varies).kind, not_bitwise);
}

TEST(Policy, AKnownFailureExcusesItsKindAlone) {
  Policy policy{.known_failure = KnownFailure{mismatch, "later"}};
  EXPECT_EQ(exit_for(policy, {{mismatch}}), 0);
  EXPECT_EQ(exit_for(policy, {{mismatch}, {crash}}), 1);
  EXPECT_EQ(policy.decide({}).findings.at(0).kind, unexpected_success);
  policy.fail_on = {mismatch};
  EXPECT_EQ(exit_for(policy, {{mismatch}}), 1);
}

TEST(Policy, MoreEvidenceNeverTurnsARunGreen) {
  EXPECT_TRUE(rc::check([] {
    const auto flip = [] { return *rc::gen::arbitrary<bool>(); };
    const auto any = [&] {
      return Observation{.kind = static_cast<FindingKind>(
                             *rc::gen::inRange<size_t>(0, finding_kind_names().size())),
                         .message = "seen",
                         .side = flip() ? Side::candidate : Side::original,
                         .stage = flip() ? "" : "probe",
                         .circumstance = static_cast<Circumstance>(*rc::gen::inRange(0, 9)),
                         .original_too = flip()};
    };
    const Policy policy{{}, {}, flip(), flip(), flip(), flip()};
    const Observations seen{any(), any(), any()};
    const bool each_passes =
        std::ranges::all_of(seen, [&](const auto& one) { return exit_for(policy, {one}) == 0; });
    RC_ASSERT((exit_for(policy, seen) == 0) == each_passes);
  }));
}

int exit_after_a_clean_retry(FindingKind kind, std::vector<Leftover> inherited,
                             std::vector<Leftover> usual = {}) {
  Evidence used{.figures = {.candidate = {.kernel = "ours"}}, .seen = {{kind}}};
  used.workers[Side::candidate] = {.is_reused = true, .inherited = std::move(inherited)};
  Evidence fresh;
  fresh.workers[Side::candidate].left = std::move(usual);
  EXPECT_EQ(side_to_confirm(used, {}), Side::candidate);
  return exit_for({}, reconcile(used, fresh, Side::candidate, {}).seen);
}

TEST(Confirmation, ClearsAKernelOnlyIfThereIsACulprit) {
  const Leftover thread{Leftover::Kind::threads, "a thread", "earlier", "theirs"};
  const Leftover own_pool{Leftover::Kind::threads, "a thread", "earlier", "ours"};
  const Leftover memory{Leftover::Kind::memory, "memory", "earlier", "ours"};
  EXPECT_EQ(exit_after_a_clean_retry(crash, {}), 1);
  EXPECT_EQ(exit_after_a_clean_retry(crash, {thread}), 0);
  EXPECT_EQ(exit_after_a_clean_retry(mismatch, {thread}), 0);
  EXPECT_EQ(exit_after_a_clean_retry(out_of_memory, {memory}, {memory}), 0);
  EXPECT_EQ(exit_after_a_clean_retry(not_bitwise, {thread}, {own_pool}), 0);
  EXPECT_EQ(exit_after_a_clean_retry(kernel_error, {memory}), 0);
  // These may be races, or stale caches.
  EXPECT_EQ(exit_after_a_clean_retry(nondeterministic, {thread}, {own_pool}), 1);
  EXPECT_EQ(exit_after_a_clean_retry(mismatch, {own_pool, memory}), 1);
  EXPECT_EQ(exit_after_a_clean_retry(crash, {own_pool}, {own_pool}), 1);
}

}  // namespace
}  // namespace kg
