#include "check/check.hpp"

#include <gtest/gtest.h>

#include "oracle/inputs.hpp"
#include "suite/sequence.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

// Gives the factor by which one call multiplies its input.
using Behaviour = std::function<double(int64_t call, const Step&)>;

Tensors times(const Tensors& inputs, double factor, DType dtype) {
  std::vector<double> values = inputs.at("x").values();
  for (double& value : values) value *= factor;
  return {{"out", Tensor::from_values(dtype, inputs.at("x").shape(), values)}};
}

class FakeExecutor final : public Executor {
 public:
  FakeExecutor(const Case& one, Behaviour behaviour, int64_t& calls)
      : Executor(steps_of(one, one.candidate)), behaviour_(std::move(behaviour)), calls_(calls) {}

  CallResult call(const Step& step, const Tensors& inputs,
                  const CallSetting& /*setting*/) override {
    const double factor = behaviour_(calls_++, step);
    if (factor < 0) return {.faults = {at_step(step, {FindingKind::crash, "died"})}};
    return {true, {}, times(inputs, factor, DType::f32)};
  }

 private:
  Behaviour behaviour_;
  int64_t& calls_;
};

// The same checks hold for one step and for several.
class Check : public testing::TestWithParam<int64_t> {
 protected:
  CaseResult result_for(Behaviour behaviour) {
    const Case one = parse_single_case(
        R"({"op": "custom", "tensors": {"x": {"shape": [8]}, "out": {"shape": [8], "role": "output"}})" +
            (GetParam() > 1 ? fmt::format(R"(, "sequence": {{"steps": {}}}}})", GetParam()) : "}"),
        ".");
    const Sides sides{.candidate =
                          std::make_unique<FakeExecutor>(one, std::move(behaviour), calls)};
    TruthSources sources{
        [](const Question& question) { return times(question.inputs, 2, DType::f64); }};
    Transcripts transcripts;
    Oracle oracle({one, sources, one.problem, declared_inputs(one.problem, 0)}, transcripts);
    Evidence evidence;
    check({one, sides, oracle, Policy(), evidence});
    oracle.record(evidence.figures);
    return Policy().decide(std::move(evidence));
  }

  int64_t calls = 0;
};

TEST_P(Check, ARightKernelIsRepeatedAndProbed) {
  const CaseResult result = result_for([](int64_t, const Step&) { return 2; });
  EXPECT_TRUE(result.findings.empty());
  EXPECT_EQ(result.probes.size(), 1);
  EXPECT_GE(calls, 3 * GetParam());
}

TEST_P(Check, ACrashEndsIt) {
  const CaseResult result =
      result_for([](int64_t, const Step& step) { return step.is_last ? -1 : 2; });
  EXPECT_EQ(result.findings.at(0).kind, FindingKind::crash);
  EXPECT_EQ(calls, GetParam());
  if (GetParam() > 1) {
    EXPECT_EQ(result.sequence.value().divergence.value().step, GetParam() - 1);
  }
}

TEST_P(Check, AWrongValueFails) {
  const CaseResult result =
      result_for([](int64_t, const Step& step) { return step.is_last ? 3 : 2; });
  EXPECT_EQ(result.status, CaseStatus::failed);
  EXPECT_EQ(result.findings.at(0).kind, FindingKind::mismatch);
  EXPECT_TRUE(result.probes.empty());
}

TEST_P(Check, AKernelThatIsRightOnlyOnceFailsOnItsRepeat) {
  const CaseResult result =
      result_for([](int64_t call, const Step&) { return call < GetParam() ? 2 : 3; });
  EXPECT_EQ(result.findings.at(0).kind, FindingKind::nondeterministic);
  EXPECT_EQ(result.findings.at(0).stage, "repeat");
}

INSTANTIATE_TEST_SUITE_P(Steps, Check, testing::Values(1, 4));

}  // namespace
}  // namespace kg
