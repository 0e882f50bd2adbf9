#include "suite/tuning.hpp"

#include <algorithm>

#include "suite/case_builder.hpp"
#include "suite/limits.hpp"
#include "suite/params.hpp"

namespace kg {
namespace {

bool is_number(const Value& value) {
  return std::holds_alternative<int64_t>(value) || std::holds_alternative<double>(value);
}

std::vector<Params> settings_of(const Case& one) {
  std::vector<Params> settings(1);
  for (auto [name, values] : one.source->tune) {
    if (std::ranges::all_of(values, is_number)) std::ranges::sort(values, {}, as_real);
    if (settings.size() * values.size() > max_cases) {
      throw Error(R"({}: case {}: "tune" has more than {} combinations)", one.file.string(), one.id,
                  max_cases);
    }
    std::vector<Params> longer;
    for (const Params& setting : settings) {
      for (const Value& value : values) longer.push_back(setting.with({{name, value}}));
    }
    settings = std::move(longer);
  }
  return settings;
}

void check_belongs(const Case& one, const Case& leader, const std::string& criterion) {
  const auto refuse = [&](const std::string& how) {
    return Error("{}: case {} {}; a run makes one choice, so select its cases with --only",
                 one.file.string(), one.id, how);
  };
  const CaseSource& source = *one.source;
  if (one.candidate.text != leader.candidate.text)
    throw refuse("has another candidate than " + leader.id);
  if (!source.tune.empty() && source.tune != leader.source->tune)
    throw refuse("tunes other values than " + leader.id);
  if (!source.tune_by.empty() && source.tune_by != criterion)
    throw refuse(R"(has another "tune_by" than )" + criterion);
  for (const auto& [name, values] : leader.source->tune) {
    if (!one.matrix_point.contains(name)) continue;
    throw Error(R"({}: case {}: "{}" is both tuned and in the matrix)", one.file.string(), one.id,
                name);
  }
}

// Each setting gets a copy of the case, which must not hold all the other settings and cases.
Case without_lists(Case one) {
  const auto source = std::make_shared<CaseSource>(*one.source);
  source->tune.clear();
  for (const auto& [name, given] : given_point(one)) source->matrix[name] = {given};
  one.source = source;
  return one;
}

}  // namespace

TuningPlan plan_tuning(std::span<const Case> cases) {
  if (cases.empty()) return {};
  const auto leader =
      std::ranges::find_if(cases, [](const Case& one) { return !one.source->tune.empty(); });
  if (leader == cases.end()) {
    throw Error(R"({}: no selected case says what to tune; add "tune": {{"PARAM": [values]}})",
                cases.front().file.string());
  }
  TuningPlan plan{settings_of(*leader)};
  for (const Case& one : cases) {
    if (plan.criterion.empty()) plan.criterion = one.source->tune_by;
    check_belongs(one, *leader, plan.criterion);
    (one.source->held_out ? plan.held_out : plan.tuning).push_back(without_lists(one));
  }
  if (plan.tuning.empty())
    throw Error("{}: every selected case is held out, so none is left to tune on",
                leader->file.string());
  return plan;
}

Case with_setting(const Case& one, const Params& setting) {
  const auto source = std::make_shared<CaseSource>(*one.source);
  GivenParams& given = source->kernel_params["candidate"];
  Case tuned = one;
  for (const auto& [name, value] : setting) {
    given[name] = {value};
    const std::string prefix = name + "=";
    std::erase_if(tuned.overrides, [&](const std::string& set) { return set.starts_with(prefix); });
    tuned.overrides.push_back(prefix + to_string(value));
  }
  try {
    tuned.candidate.params = kernel_params(*source->op, given, one.problem.params);
  } catch (const Error& error) {
    throw Error("{}: case {}: a value in \"tune\" is invalid: {}", one.file.string(), one.id,
                error.what());
  }
  tuned.source = source;
  return tuned;
}

}  // namespace kg
