#include "commands/tune.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "judge/policy.hpp"
#include "model/op.hpp"
#include "report/tuning.hpp"
#include "suite/case_builder.hpp"
#include "suite/sequence.hpp"
#include "suite/tuning.hpp"

namespace kg {
namespace {

// One setting, on every tuning case.
struct Contender {
  TunedSetting record;
  std::vector<Case> cases;
  std::vector<CaseResult> results;
};

std::string digest_of_inputs(Runner& runner, const Case& one, const Params& tuned) {
  const std::string digest =
      runner.digest_of_work(one, one.problem.params.with(one.candidate.params).with(tuned));
  // If it cannot run here, nothing shows that it repeats another.
  return digest.empty() ? one.id : digest;
}

void refuse_repeated_inputs(Runner& runner, const TuningPlan& plan) {
  if (plan.held_out.empty()) return;
  std::map<std::string, const Case*> tuned_on;
  for (const Case& one : plan.tuning)
    tuned_on.emplace(digest_of_inputs(runner, one, plan.settings.front()), &one);
  for (const Case& one : plan.held_out) {
    const auto twin = tuned_on.find(digest_of_inputs(runner, one, plan.settings.front()));
    if (twin == tuned_on.end()) continue;
    throw Error(
        "{}: the held-out case {} has inputs identical to those of the tuning case {}, so it would "
        "confirm nothing; give it other sizes, other values or another seed",
        one.file.string(), one.id, twin->second->id);
  }
}

// Before any setting is run, which may take minutes.
void refuse_unknown_phase(const Criterion& criterion, const TuningPlan& plan) {
  for (const Case& one : plan.tuning) {
    if (criterion.phase().empty() || !is_sequence(one) || one.expect_error) continue;
    std::vector<std::string> phases;
    for (const Stage& stage : stages_of(one, one.candidate)) phases.push_back(stage.phase);
    phases.emplace_back(total_phase);
    if (std::ranges::count(phases, criterion.phase()) > 0) continue;
    throw Error("{}: case {} has no phase {} to tune by; it has {}", one.file.string(), one.id,
                criterion.phase(), join(phases, ", "));
  }
}

// Whether it decides another of the candidate's params, or how a sequence is cut into steps. The
// kernel need not then read it.
bool has_indirect_effect(const TuningPlan& plan, const std::string& name) {
  return std::ranges::any_of(plan.tuning, [&](const Case& one) {
    const auto effect = [&](const Value& value) {
      const Case tuned = with_setting(one, plan.settings.front().with({{name, value}}));
      std::pair<Params, std::vector<int64_t>> others{tuned.candidate.params, {}};
      others.first.erase(name);
      if (!is_sequence(one) || one.expect_error) return others;
      for (const Stage& stage : stages_of(tuned, tuned.candidate))
        others.second.push_back(stage.chunk);
      return others;
    };
    const Value& first = plan.settings.front().at(name);
    const auto is_first = [&](const Params& setting) { return setting.at(name) == first; };
    // With one value there is no telling.
    if (std::ranges::all_of(plan.settings, is_first)) return is_sequence(one);
    return std::ranges::any_of(plan.settings, [&, usual = effect(first)](const Params& setting) {
      return effect(setting.at(name)) != usual;
    });
  });
}

bool may_be_slower(const CaseResult& result) {
  return result.timing && (result.timing->verdict == TimingVerdict::inconclusive ||
                           result.timing->verdict == TimingVerdict::slower);
}

class Tuner {
 public:
  Tuner(const RunOptions& options, const TuningPlan& plan, Criterion criterion,
        const RunHooks& hooks)
      : options_(options), plan_(plan), criterion_(std::move(criterion)), hooks_(hooks) {
    for (const Params& setting : plan.settings) {
      Contender& contender = contenders_.emplace_back(Contender{{setting}});
      for (const Case& one : plan.tuning) contender.cases.push_back(with_setting(one, setting));
      all_.insert(all_.end(), contender.cases.begin(), contender.cases.end());
    }
    steps_ = 2 * all_.size() + plan.held_out.size();
    for (const Case& one : plan.held_out) all_.push_back(with_setting(one, plan.settings.front()));
  }

  Report run() {
    refuse_unknown_phase(criterion_, plan_);
    Run run("tune", options_, all_, hooks_);
    return run.complete([&] { add_cases(run); });
  }

 private:
  void add_cases(Run& run) {
    refuse_repeated_inputs(run.runner(), plan_);
    try_out(run, false);
    refuse_unread_params();
    // Timed calls are checked against validated outputs, which are too large to keep for all.
    try_out(run, true);

    Report& report = run.report();
    Tuning& tuning = report.tuning.emplace(Tuning{criterion_.name(), criterion_.rule()});
    for (const Contender& contender : contenders_) tuning.settings.push_back(contender.record);
    tuning.choice = choose(tuning.settings, criterion_);
    for (Contender& contender : contenders_) take_results(contender, report);
    if (tuning.choice) confirm(run, report);
    if (!tuning.choice) report.incomplete_reasons.emplace_back("no setting could be chosen");
    if (hooks_.resume) spdlog::info("resumed: {} of {} steps were done already", kept_, steps_);
  }

  // Its settings would all be one, and noise would choose among them.
  void refuse_unread_params() const {
    const auto works = [](const Contender& one) { return one.record.rejected.empty(); };
    if (std::ranges::none_of(contenders_, works)) return;
    for (const auto& param : plan_.settings.front()) {
      const auto is_read = [&](const Contender& contender) {
        return std::ranges::any_of(contender.results, [&](const CaseResult& result) {
          return result.skip_reason.empty() && !result.candidate.kernel.empty() &&
                 std::ranges::count(result.candidate.unread_params, param.first) == 0;
        });
      };
      if (std::ranges::any_of(contenders_, is_read) || has_indirect_effect(plan_, param.first))
        continue;
      const Case& one = plan_.tuning.front();
      throw Error(R"({}: case {}: "tune" varies the param "{}", which {} never reads)",
                  one.file.string(), one.id, param.first, one.candidate.text);
    }
  }

  std::vector<Planned> results_of(Run& run, std::span<const Case> cases) {
    std::vector<Planned> planned;
    for (const Case& one : cases) {
      if (!planned.emplace_back(Planned{&one, run.finished(one)}).result) continue;
      ++kept_;
      ++done_;
    }
    run.run(planned, [&](const Case& one) { hooks_.on_progress(done_++, steps_, one.id); });
    return planned;
  }

  // Runs each setting that is still in the contest.
  void try_out(Run& run, bool timed) {
    std::vector<Contender*> running;
    std::vector<Case> cases;
    for (Contender& contender : contenders_) {
      if (!contender.record.rejected.empty() || (timed && !options_.timing)) {
        done_ += contender.cases.size();
        continue;
      }
      running.push_back(&contender);
      for (Case one : contender.cases) {
        one.id = case_id(one.name, one.matrix_point.with(contender.record.params));
        one.timing.enabled &= timed;
        cases.push_back(std::move(one));
      }
    }
    std::vector<Planned> planned = results_of(run, cases);
    std::span<Planned> rest = planned;
    for (Contender* contender : running) {
      take_in(run, *contender, rest.first(contender->cases.size()));
      rest = rest.subspan(contender->cases.size());
      if (timed) score(*contender);
    }
  }

  static void take_in(Run& run, Contender& contender, std::span<Planned> planned) {
    TunedSetting& record = contender.record;
    contender.results.clear();
    record.cases.clear();
    for (size_t i = 0; i < planned.size(); ++i) {
      CaseResult& result = contender.results.emplace_back(std::move(planned[i].result.value()));
      // With the file's own id, since it selects by that.
      result.repro = run.runner().describe(contender.cases[i]).repro + flags_to_failures(result);
      record.cases.push_back(result.id);
      if (record.rejected.empty()) record.rejected = objection(contender.cases[i], result);
    }
  }

  void score(Contender& contender) const {
    if (contender.record.rejected.empty()) {
      contender.record.score = criterion_.score(contender.results);
    } else {
      for (CaseResult& result : contender.results) result.timing.reset();
    }
  }

  // With nothing held out, the tuning cases are all that can show the choice to be slower.
  void take_results(Contender& contender, Report& report) const {
    const std::optional<Params>& choice = report.tuning.value().choice;
    const bool answers = !choice || (plan_.held_out.empty() && contender.record.params == *choice);
    for (CaseResult& result : contender.results) {
      if (!answers) excuse_losing_setting(result);
      report.cases.push_back(std::move(result));
    }
  }

  void confirm(Run& run, Report& report) {
    Tuning& tuning = report.tuning.value();
    tuning.confirmed = !plan_.held_out.empty();
    std::vector<Case> cases;
    cases.reserve(plan_.held_out.size());
    for (const Case& one : plan_.held_out)
      cases.push_back(with_setting(one, tuning.choice.value()));
    for (auto& [one, found] : results_of(run, cases)) {
      const CaseResult& result = report.cases.emplace_back(std::move(found.value()));
      tuning.held_out.push_back(result.id);
      tuning.confirmed &= confirms(*one, result);
    }
  }

  const RunOptions& options_;
  const TuningPlan& plan_;
  Criterion criterion_;
  const RunHooks& hooks_;
  std::vector<Contender> contenders_;
  std::vector<Case> all_;  // what may be timed, which shares the chance of a false verdict
  size_t steps_ = 0;
  size_t done_ = 0;
  size_t kept_ = 0;
};

}  // namespace

std::string objection(const Case& one, const CaseResult& result) {
  if (result.candidate.is_unsupported()) return "unsupported";
  for (const Finding& finding : result.findings) {
    if (finding.kind == FindingKind::slower || finding.kind == FindingKind::inconclusive) continue;
    if (is_known(finding, one.known_failure) || finding.severity == Severity::failure)
      return std::string(name_of(finding.kind));
  }
  return result.skip_reason.empty() ? "" : "not judged";
}

bool confirms(const Case& one, const CaseResult& result) {
  return result.status == CaseStatus::passed && objection(one, result).empty() &&
         !may_be_slower(result);
}

Report tune(const RunOptions& options, std::span<const Case> cases, const std::string& criterion,
            const RunHooks& hooks) {
  const TuningPlan plan = plan_tuning(cases);
  return Tuner(options, plan, Criterion(criterion.empty() ? plan.criterion : criterion), hooks)
      .run();
}

}  // namespace kg
