#include "suite/suite.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <nlohmann/json.hpp>

#include "suite/keys.hpp"

namespace kg {
namespace {

Case parse(const std::string& text) { return parse_single_case(text, "/cases"); }

// `more` holds further keys, each after a comma.
Case attention(const std::string& params, const std::string& more = "") {
  return parse(
      R"({"op": "attention", "params": {"heads": 4, "q_len": 3, "kv_len": 5, "head_dim": 8)" +
      params + "}" + more + "}");
}

Case custom(const std::string& tensors, const std::string& more = "") {
  return parse(R"({"op": "custom", "tensors": {)" + tensors + "}" + more + "}");
}

const Layout& layout_of(const Case& one, std::string_view name) {
  return one.problem.tensor(name).layout;
}

Params sized(const std::string& name, int64_t size) { return {{name, size}}; }

TEST(Cases, AnOpGivesTensorsAndDerivedDefaults) {
  const Case one =
      attention(R"(, "dtype": "torch.bfloat16")",
                R"(, "tensors": {"k": {"order": [0, 2, 1, 3], "offset": "heads - 1"}})");
  EXPECT_EQ(one.id, "attention");
  EXPECT_EQ(one.problem.params.integer("kv_heads"), 4);
  EXPECT_EQ(layout_of(one, "k"), (Layout{DType::bf16, {1, 4, 5, 8}, {160, 8, 32, 1}}));
  EXPECT_EQ(one.problem.tensor("k").offset, 3);
  EXPECT_EQ(one.problem.accumulate, Accumulate::f32);
  EXPECT_EQ(attention(R"(, "dtype": "f64", "alibi": true)").problem.accumulate, Accumulate::f64);
}

TEST(Cases, UntypedParamsAreNumbersOnlyWhereThatIsUnambiguous) {
  const Case one =
      custom(R"("y": {"shape": ["n", "m", "p"], "role": "output"})",
             R"(, "params": {"n": "4", "m": 6.0, "p": "n", "twice": "2 * m", "alpha": 1.0,
                                         "axis": "n", "code": "007", "layout": "row-major"},
                             "candidate": {"kernel": "k.c:f", "params": {"tile": "m / 2", "n": "n + 1"}})");
  using namespace std::string_literals;
  EXPECT_EQ(one.problem.params, (Params{{"n", 4L},
                                        {"m", 6L},
                                        {"p", 4L},
                                        {"twice", 12L},
                                        {"alpha", 1.0},
                                        {"axis", "n"s},
                                        {"code", "007"s},
                                        {"layout", "row-major"s},
                                        {"dtype", "f32"s}}));
  EXPECT_EQ(one.candidate.params, (Params{{"tile", 3L}, {"n", 5L}}));
}

TEST(Cases, EachOutputResolvesItsTolerance) {
  const std::string tensors =
      R"("a": {"shape": [2], "role": "output"}, "b": {"shape": [2], "role": "output", "dtype": "i32"},
                                 "c": {"shape": [2], "role": "inout", "tolerance": {"atol": 0.5}})";
  const Problem plain = custom(tensors).problem;
  EXPECT_EQ(plain.tensor("a").tolerance, std::nullopt);
  EXPECT_EQ(plain.tensor("b").tolerance, Tolerance{.exact = true});
  const Problem loose = custom(tensors, R"(, "tolerance": {"rtol": "2 ** -3"})").problem;
  EXPECT_EQ(loose.tensor("a").tolerance, Tolerance{.rtol = 0.125});
  EXPECT_EQ(loose.tensor("c").tolerance, Tolerance{.atol = 0.5});
}

TEST(Cases, GenerateTakesTheInputsThatHaveNoValues) {
  const std::string generate = R"(, "generate": "g.c:fill")";
  const Problem own = custom(R"("a": {"shape": [2]}, "b": {"shape": [2], "fill": {"constant": 1}},
                                "y": {"shape": [2], "role": "output"})",
                             generate)
                          .problem;
  EXPECT_TRUE(own.tensor("a").generated);
  EXPECT_FALSE(own.tensor("b").generated || own.tensor("y").generated);
  const Problem ragged = attention(R"(, "ragged": true)", generate).problem;
  EXPECT_TRUE(ragged.tensor("kv_lens").generated);
  EXPECT_FALSE(ragged.tensor("q").generated);
}

TEST(Cases, AnAliasTakesItsInputsStorageWhereverItMoves) {
  const Case one = custom(
      R"("y": {"alias": "x"}, "x": {"shape": [2, 3], "dtype": "f16", "strides": [8, 2], "offset": 1})");
  EXPECT_EQ(layout_of(one, "y"), layout_of(one, "x"));
  EXPECT_EQ(one.problem.tensor("y").offset, 1);
  const Case moved = vary(one, {}, {{"y", {{1, 2}, 0}}});
  EXPECT_EQ(layout_of(moved, "x").strides, (Shape{1, 2}));
  EXPECT_EQ(layout_of(moved, "y").strides, (Shape{1, 2}));
}

TEST(Cases, AnExpectedErrorIsBuiltWhereItCanBe) {
  const std::string expect = R"(, "expect": "error")";
  for (const char* params :
       {R"(, "kv_heads": 3)", R"(, "window": -1)", R"(, "causal": "sideways")", ""}) {
    const Case one = attention(params, expect);
    EXPECT_EQ(one.unbuildable, "") << params;
    EXPECT_EQ(one.problem.tensors.size(), 4U) << params;
  }
  for (const char* params : {R"(, "batch": -1)", R"(, "dtype": "f13")", R"(, "causal": true)",
                             R"(, "batch": "1 / 0")"}) {
    const Case one = attention(params, expect);
    EXPECT_NE(one.unbuildable, "") << params;
    EXPECT_EQ(parse(to_case_file(one)).unbuildable, one.unbuildable);
  }
  EXPECT_THROW(attention(R"(, "windwo": -1)", expect), Error);
}

TEST(Vary, WorksOutArithmeticAndDerivedDefaultsAgain) {
  const Case one =
      attention("", R"(, "matrix": {"batch": [2]}, "tensors": {"v": {"offset": "heads"}},
                                   "candidate": {"kernel": "k.c:f", "params": {"tile": "heads * 2"}})");
  const Case varied = vary(one, {{"heads", 6L}, {"batch", 3L}});
  EXPECT_EQ(varied.id, "attention[batch=3]");
  EXPECT_EQ(layout_of(varied, "k").shape, (Shape{3, 6, 5, 8}));
  EXPECT_EQ(varied.problem.tensor("v").offset, 6);
  EXPECT_EQ(varied.candidate.params.integer("tile"), 12);
  EXPECT_THROW(vary(one, sized("kv_heads", 3)), Error);
  EXPECT_THROW(vary(one, sized("unknown", 3)), Error);
}

TEST(Vary, LiteralLayoutsKeepTheirOrderPaddingAndBroadcasts) {
  const Case one =
      attention(R"(, "mask": "bool")", R"(, "tensors": {"q": {"strides": [96, 8, 32, 1]},
      "k": {"strides": [0, 0, 16, 1]}, "mask": {"shape": [1, 3, 5]}})");
  const Case grown =
      vary(vary(one, sized("heads", 1)), {{"heads", 2L}, {"head_dim", 20L}, {"q_len", 7L}});
  EXPECT_EQ(layout_of(grown, "q").strides, (Shape{280, 20, 40, 1}));
  EXPECT_EQ(layout_of(grown, "k").strides, (Shape{0, 0, 20, 1}));
  EXPECT_EQ(layout_of(grown, "mask").shape, (Shape{1, 7, 5}));
  EXPECT_EQ(layout_of(vary(one, sized("head_dim", 3)), "k").strides, (Shape{0, 0, 16, 1}));
}

auto all_of(const TensorSpec& t) {
  return std::tie(t.name, t.role, t.layout, t.offset, t.fill, t.file, t.generated, t.constant,
                  t.clobbered, t.differentiable, t.alias, t.tolerance, t.sample_axis);
}

auto all_of(const Case& c) {
  return std::tie(c.id, c.matrix_point, c.seed, c.candidate, c.original, c.generate,
                  c.problem.params, c.problem.accumulate, c.problem.storage_intermediates,
                  c.timing.enabled, c.timing.max_slowdown, c.timing.cache, c.bitwise, c.probes);
}

std::string some_of(const std::vector<std::string>& pieces) {
  std::string chosen;
  for (const std::string& piece : pieces) chosen += *rc::gen::arbitrary<bool>() ? ", " + piece : "";
  return chosen;
}

Case arbitrary_case() {
  Case declared = attention(
      some_of({R"("mask": "Additive")", R"json("scale": "1 / sqrt(kv_len + 1)")json",
               R"("ragged": 1)", R"("kv_heads": 1)"}),
      R"(, "tensors": {"out": {"order": [0, 2, 1, 3]})" +
          some_of({R"("q": {"strides": [0, 8, 40, 1], "offset": 3, "clobbered": true})",
                   R"("k": {"fill": {"values": [-Infinity, "kv_len", 0.1]}, "constant": true})",
                   R"("v": {"shape": [1, "kv_heads", 5, 8], "dtype": "half"})"}) +
          "}" +
          some_of(
              {R"("name": "é \"x\"")", R"("matrix": {"dtype": ["BF16"], "window": [2.0]})",
               R"("variants": {"v": {"seed": 18446744073709551615}})",
               R"("candidate": {"kernel": "a b.c:f", "params": {"t": "q_len * 2", "u": 1.0}, "flags": "-O1 -g", "path": ["lib"], "env": {"A": 1}})",
               R"("original": "../o.py:f@main")", R"("generate": "g.c:g")",
               R"("tolerance": "exact")", R"("accumulate": "TF32")",
               R"("intermediates": "storage")",
               R"("timing": {"max_slowdown": "2.5 %", "cache": "cold"})", R"("bitwise": true)",
               R"("probes": false)"}));
  if (*rc::gen::arbitrary<bool>()) return declared;
  const Case moved = vary(declared, {}, {{"k", {{7, 0, 1, 1000}, 5}}});
  return vary(moved, sized(*rc::gen::element<std::string>("heads", "q_len", "kv_len", "head_dim"),
                           *rc::gen::inRange(0, 40)));
}

TEST(CaseFile, ReadsBackAsAnEqualCase) {
  EXPECT_TRUE(rc::check([] {
    const Case written = arbitrary_case();
    const Path folder = *rc::gen::element<std::string>("", "/cases", "/");
    const std::string text = to_case_file(written, folder, EnvValues::shown);
    RC_LOG() << text;
    const Case read = parse_single_case(text, folder);
    RC_ASSERT(static_cast<bool>(all_of(read) == all_of(written)));
    RC_ASSERT(
        std::ranges::equal(read.problem.tensors, written.problem.tensors,
                           [](const auto& a, const auto& b) { return all_of(a) == all_of(b); }));
    RC_ASSERT(to_case_file(read, folder, EnvValues::shown) == text);
  }));
}

TEST(CaseFile, TheSchemaAndTheManualHaveEveryKey) {
  const Path root = KERNELGATE_SOURCE_DIR;
  const auto definitions =
      JsonText::read(root / "reports/case.schema.json", 1 << 20).parse().at("$defs");
  const std::string manual = read_file(root / "docs/reference/cases.md");
  const auto check = [&](const nlohmann::json& object, std::vector<std::string> keys) {
    std::vector<std::string> in_schema;
    for (const auto& property : object.at("properties").items())
      in_schema.push_back(property.key());
    std::ranges::sort(keys);
    EXPECT_EQ(in_schema, keys);
    for (const std::string& key : keys)
      EXPECT_NE(manual.find("`" + key + "`"), std::string::npos) << key;
  };
  std::vector<std::string> of_tensor = names_of(tensor_keys());
  of_tensor.emplace_back("tolerance");
  check(definitions.at("case"), names_of(case_keys()));
  check(definitions.at("tensor"), of_tensor);
  check(definitions.at("kernel").at("anyOf").at(1), kernel_key_names());
  check(definitions.at("tolerance").at("anyOf").at(1), names_of(tolerance_keys()));
}

}  // namespace
}  // namespace kg
